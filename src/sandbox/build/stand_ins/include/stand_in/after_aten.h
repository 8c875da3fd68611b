// A real header that comes before ATen/ATen.h declares only a part of it, which no stand-in imitates.
#ifndef STITCH_HAS_ATEN
#error This header has a stand-in only after ATen/ATen.h.
#endif
