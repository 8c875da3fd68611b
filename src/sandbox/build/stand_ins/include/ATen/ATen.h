#pragma once

#include "stand_in/dispatch.h"
#include "stand_in/functions.h"

#define STITCH_HAS_ATEN
