"""All that the worker may ask of each role. src/sandbox/jail/operations.h is the other side."""

_RUNNER = {
    "load_task",
    "construct",
    "place",
    "load_inputs",
    "call",
    "warm_up",
    "time",
    "timed_call",
    "sample_output",
    "trace",
    "construct_secretly",
}

OPERATIONS: dict[str, set[str]] = {
    "reference": _RUNNER
    | {
        "draw_seeds",
        "estimate_inputs",
        "draw",
        "store_tensors",
        "keep_expected",
        "has_drawn",
        "scale_weights",
        "measure_rounding",
        "measure_allowance",
        "prepare_timing",
        "use_autocast",
        "compile_model",
        "retire",
        "compare",
    },
    "candidate": _RUNNER
    | {
        "pretend_gpu",
        "watch_operators",
        "load_program",
        "construct_paired",
        "watched_call",
        "spoiled_call",
        "profile",
        "marked_call",
        "leave",
        "replaced_functions",
        "open_window",
        "fill_window",
    },
    "compiler": {"write", "give_way", "offer_header", "run", "become", "store"},
    "probe": {"time_copy", "time_product", "gpu_memory", "listed_texts"},
    "profiler": {"record", "table"},
}
