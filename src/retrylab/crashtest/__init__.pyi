from .contain.sandbox import unavailable as unavailable
from .experiment import crashtest as crashtest
from .options import Fault as Fault
from .report.parts import Finding as Finding
from .report.result import Result as Result
from .report.result import Verdict as Verdict
