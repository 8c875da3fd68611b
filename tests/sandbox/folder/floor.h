#pragma once

constexpr float kFloor = 0;
