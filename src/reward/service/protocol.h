#pragma once

// reward/service: scoring over HTTP: the worker and its server, and the pool of workers that a Scorer calls.

#include <functional>

#include "reward/service/http_server.h"
#include "reward/service/worker_address.h"
#include "sandbox/job.h"
#include "sandbox/verdict.h"

/// Both ends of what Stitch asks a worker over HTTP: GET /health and POST /v1/run.
namespace stitch {

std::vector<Route> worker_routes(const SandboxInfo& info, std::function<Verdict(const Job&)> evaluate);

/// A request's body, which must be a JSON object. Throws UserError otherwise.
JsonRow parse_body(const std::string& body);

/// The job in a body, without its program. Throws UserError, naming the field.
Job job_in(const JsonRow& body, uint64_t default_seed);

/// The field `program`: one file's text, or texts by file name. Throws UserError otherwise.
Program program_in(const JsonRow& body);

/// Throws UserError if the worker cannot be reached, refuses the token, or is no worker.
SandboxInfo request_info(const WorkerAddress& worker, double timeout_s = 30);

/// Whether a question about its health gets no answer at all. One that drains still answers.
bool is_silent(const WorkerAddress& worker, double timeout_s);

struct RunAnswer {
  Verdict verdict;  ///< infra_error if the request failed.
  int http_status = 0;
  int retry_after_s = 0;
};

RunAnswer request_run(const WorkerAddress& worker, const Job& job, double timeout_s,
                      std::function<bool()> abandoned = {});

}  // namespace stitch
