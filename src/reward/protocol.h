#pragma once

#include <functional>

#include "reward/http_server.h"
#include "reward/worker_address.h"
#include "sandbox/job.h"
#include "sandbox/verdict.h"

/// Both ends of what a worker is asked over HTTP: GET /health and POST /v1/run.
namespace stitch {

std::vector<Route> worker_routes(const SandboxInfo& info, std::function<Verdict(const Job&)> evaluate);

/// Throws UserError if the worker cannot be reached, refuses the token, or is no worker.
SandboxInfo request_info(const WorkerAddress& worker);

/// A request that fails gives infra_error.
Verdict request_run(const WorkerAddress& worker, const Job& job, double timeout_s);

}  // namespace stitch
