from .compile_errors import did_not_compile as did_not_compile
from .fault import Fault as Fault, describe_fault as describe_fault
from .planning import can_plant_in as can_plant_in, plan_faults as plan_faults
