"""The manual's examples run as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import cyclicdask as cd

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def run_commands(cli, *pages):
    for page in pages:
        for command in re.findall("^cyclicdask (.*)", "".join(blocks(page, "sh")), re.MULTILINE):
            cli(*shlex.split(command, comments=True))


def test_the_pages_that_use_the_readmes_study(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("demo")
    for path in tmp_path.glob("cyclicdask-demo/recordings/*/*.tsv"):
        (folder := tmp_path / "recordings" / path.stem.replace("-", "_")).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"{path.parent.name}.tsv")
    shutil.copy("cyclicdask-demo/recordings/participants.tsv", "recordings")
    run_commands(cli, "README.md", "docs/groups.md", "docs/reports.md", "docs/service.md")
    assert [cd.Run("study", run.id).wait(120).state for run in cd.runs("study")] == ["done"]
    (tmp_path / "waves.toml").write_text(blocks("docs/jobs.md", "toml")[0])
    for page in ("README.md", "docs/jobs.md", "docs/figures.md", "docs/embeddings.md"):
        for code in blocks(page, "python"):
            exec(code, {})
    assert sorted(cd.info("study")["jobs"]) == ["cortical-waves", "group-study", "waves"]


def test_the_tutorial(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_commands(cli, "docs/tutorial.md")
    exec(blocks("docs/tutorial.md", "python")[0], {})
    assert all(Path(file).stat().st_size for file in ("waves.html", "tables/order/counts.tsv", "patients.pdf"))


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
