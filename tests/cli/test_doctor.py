from harness import stitch


def report(*settings, status=0):
    lines = stitch("doctor", "sandbox.target=cpu", *settings, status=status).stdout.splitlines()
    return {line[6:19].strip(): (line[:6].strip(), line[19:]) for line in lines}


def test_the_doctor_scores_an_example_and_names_what_is_off():
    found = report("sandbox.containment=off", "sandbox.fast_builds=false")
    assert [found[topic][0] for topic in ("python", "c++", "devices", "scoring")] == ["ok"] * 4
    assert found["containment"][0] == "warn" and "sandbox.containment=auto" in found["containment"][1]
    assert found["fast builds"][0] == "warn"
    assert "varies by" in found["timing"][1]


def test_the_doctor_fails_where_scoring_would(tmp_path):
    (tmp_path / "file").touch()
    level, advice = report(f"sandbox.cache_dir={tmp_path}/file", status=1)["sandbox"]
    assert level == "fail" and "sandbox.cache_dir" in advice
