"""OpenVINO's operations, one class for each, and the printer of its IR v11.

Operands are in port order, and attributes have the names that they have in XML.
"""

from pycomp.dialects.core import Constants, make_dialect
from pycomp.dialects.ngraph.base import *
from pycomp.dialects.ngraph.binary import *
from pycomp.dialects.ngraph.control_flow import *
from pycomp.dialects.ngraph.conversion import *
from pycomp.dialects.ngraph.conversion import Const
from pycomp.dialects.ngraph.indexing import *
from pycomp.dialects.ngraph.linear import *
from pycomp.dialects.ngraph.movement import *
from pycomp.dialects.ngraph.printer import OpenVINO
from pycomp.dialects.ngraph.recurrent import *
from pycomp.dialects.ngraph.reduction import *
from pycomp.dialects.ngraph.runtime_options import *
from pycomp.dialects.ngraph.sampling import *
from pycomp.dialects.ngraph.state import *
from pycomp.dialects.ngraph.unary import *
from pycomp.dialects.ngraph.windows import *

DIALECT = make_dialect("ngraph", globals().values(), Constants(Const), OpenVINO())
