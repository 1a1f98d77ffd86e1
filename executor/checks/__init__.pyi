from . import differences as differences, faults as faults, walk as walk
from .edited_tests import EditedTests as EditedTests
from .expectations import Rewrite as Rewrite
from .fault_runs import PassedCheck as PassedCheck
from .junit import (
    Outcomes as Outcomes,
    having as having,
    lost_tests as lost_tests,
    proving_tests as proving_tests,
)
from .located_yaml import ProjectFileError as ProjectFileError
from .old_tests import MOST_DESCRIBED as MOST_DESCRIBED, OldTests as OldTests
from .planting import (
    OVER_THE_LIMIT as OVER_THE_LIMIT,
    Planted as Planted,
    default_budget as default_budget,
    plant_faults as plant_faults,
    source_files as source_files,
)
from .project_file import (
    PROJECT_FILE as PROJECT_FILE,
    CheckSettings as CheckSettings,
    ProjectFile as ProjectFile,
    WalkthroughSettings as WalkthroughSettings,
    check_report_path as check_report_path,
    check_select as check_select,
)
from .project_reading import read_project_file as read_project_file
from .runtime import disk_limit_mb as disk_limit_mb
from .selecting import Selectable as Selectable, run_selected as run_selected
from .serve import AppNotServedError as AppNotServedError
from .setup import Setup as Setup, SetupFailedError as SetupFailedError
from .testing import (
    Suite as Suite,
    SuiteRun as SuiteRun,
    added_lines as added_lines,
    coverage_of as coverage_of,
    is_test_file as is_test_file,
    only_tests as only_tests,
    run_suite as run_suite,
)
from .tools import machine_versions as machine_versions
from .workspace import (
    Project as Project,
    Workspace as Workspace,
    clean_store as clean_store,
    explain as explain,
    open_workspace as open_workspace,
)
