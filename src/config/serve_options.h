#pragma once

#include "config/section.h"

namespace stitch {

struct ServeOptions {
  Section section;
  std::string address =
      section.text("address", "127.0.0.1",
                   "The IP address to listen on. Any but loopback needs a token in STITCH_WORKER_TOKEN.");
  int64_t port = section.integer("port", 8470, at_least(0).up_to(65535), "0: the system chooses.");
  int64_t queue = section.integer("queue", 256, at_least(0),
                                  "Requests that may wait for their turn. Further ones get status 429.");
  int64_t max_body_mb = section.integer("max_body_mb", 16, at_least(1).up_to(1024),
                                        "The largest request. A larger one gets status 413.");
};

}  // namespace stitch
