"""The operators of the W3C Web Neural Network API, and the files that run them in a browser."""

from pycomp.dialects.core import Constants, make_dialect
from pycomp.dialects.webnn.base import DATA_TYPES as DATA_TYPES
from pycomp.dialects.webnn.base import Constant as Constant
from pycomp.dialects.webnn.base import WebNNOp as WebNNOp
from pycomp.dialects.webnn.base import camel_case as camel_case
from pycomp.dialects.webnn.base import operand as operand
from pycomp.dialects.webnn.elementwise import *
from pycomp.dialects.webnn.indexing import *
from pycomp.dialects.webnn.linear import *
from pycomp.dialects.webnn.movement import *
from pycomp.dialects.webnn.normalization import *
from pycomp.dialects.webnn.quantization import *
from pycomp.dialects.webnn.recurrent import *
from pycomp.dialects.webnn.reduction import *
from pycomp.dialects.webnn.sizes import *
from pycomp.dialects.webnn.spatial import *
from pycomp.dialects.webnn.state import *
from pycomp.dialects.webnn.target import WebNN

DIALECT = make_dialect("webnn", globals().values(), Constants(Constant), WebNN())
