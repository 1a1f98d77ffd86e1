"""Guesses how each Cargo package or workspace of a repository is tested."""

import re
from collections.abc import Iterator, Sequence

from executor.checks.project_file import CheckSettings
from executor.detection.ci import Job
from executor.detection.files import Files, join, mapping
from executor.detection.guesses import Guess, Subproject, in_folder
from executor.detection.manifests import project_folders

_FEATURES = re.compile(r"""--all-features|--features[= ](?:[\w,/-]+|"[\w,/ -]+")""")
_NEXTEST = (
    'cargo nextest run --tool-config-file "ricefactor:$RICEFACTOR_REPORTERS/nextest.toml" -P ricefactor'
)


def find_cargo(files: Files, jobs: Sequence[Job]) -> Iterator[Subproject]:
    """Yield each outermost package or workspace."""
    outer: list[str] = []
    for folder in project_folders(files, jobs, "Cargo.toml"):
        if folder.startswith(tuple(outer)):
            continue
        outer.append(f"{folder}/".lstrip("/"))
        manifest = files.toml(source := join(folder, "Cargo.toml"))
        lines = [each.line for job in jobs for each in job.commands if each.folder == folder]
        in_ci = next((line for line in lines if re.match(r"cargo (test|nextest)", line)), "")
        common = ["--offline", *(["--workspace"] if "workspace" in manifest else [])]
        options = dict.fromkeys(" ".join([*common, *features]) for features in (_FEATURES.findall(in_ci), ()))
        setup, tools = in_folder(folder, "cargo fetch"), {"rust": _version(files, folder)}
        guesses = [
            Guess(
                source,
                setup,
                CheckSettings(
                    command=in_folder(folder, f"{_NEXTEST} {each}"),
                    select=_select(folder, f"{_NEXTEST} {each}"),
                    junit=join(folder, "target/nextest/ricefactor/junit.xml"),
                ),
                tools | {"cargo-nextest": "*"},
                notes=["Documentation tests are not run, and coverage is not measured."],
            )
            for each in options
        ]
        test = " ".join(["cargo test", *common])
        plain = CheckSettings(command=in_folder(folder, test), select=_select(folder, test))
        note = "`cargo test` writes no report, so single tests are not followed."
        yield Subproject("rust", folder, [*guesses, Guess(source, setup, plain, tools, notes=[note])])


def _select(folder: str, command: str) -> str:
    """Cargo runs targets, so each file stands for the target that holds its tests."""
    return 'sh "$RICEFACTOR_REPORTERS/cargo_targets.sh" {files} | ' + in_folder(folder, f"xargs -0 {command}")


def _version(files: Files, folder: str) -> str:
    """Return the version that a toolchain file pins, or else the range that the manifest allows."""
    for path in (join(place, f"rust-toolchain{end}") for place in (folder, "") for end in (".toml", "")):
        if pinned := re.search(r"""^(?:channel\s*=\s*["'])?(1\.\d+)""", files.text(path), re.MULTILINE):
            return pinned[1]
    manifest = files.toml(join(folder, "Cargo.toml"))
    for table in (manifest, mapping(manifest.get("workspace"))):
        if re.fullmatch(r"[\d.]+", oldest := str(mapping(table.get("package")).get("rust-version"))):
            return f">={oldest}"
    return "*"
