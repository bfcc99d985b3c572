import os

from tests.samples import WAVES


def test_a_cache_that_is_cut_short_or_unwritable_costs_only_time(cli, store, tmp_path):
    (tmp_path / "job.toml").write_text('[steps.lead]\nkind = "lead_matrix"')
    cache = tmp_path / "cache"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    cli("run", store, "job.toml", env=environment)
    written = list(cache.rglob("*.nb[ci]"))
    assert written
    for path in written:
        path.write_bytes(path.read_bytes()[:50])
    (tmp_path / "job.toml").write_text(WAVES.partition("[steps.modes]")[0])
    assert "6 scans computed" in cli("run", store, "job.toml", env=environment).stderr
    nowhere = {
        "NUMBA_CACHE_DIR": str(tmp_path / "job.toml" / "x"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    (tmp_path / "job.toml").write_text('[steps.lead]\nkind = "lead_matrix"\nclosure = "chord"')
    assert "6 scans computed" in cli("run", store, "job.toml", env=os.environ | nowhere).stderr
