"""Every operator, by its kind."""

from streamsig._operators.algebra import Exp, Inverse, Logarithm, Product
from streamsig._operators.base import Operator
from streamsig._operators.kernels import Gram, Mmd, Paired, Score
from streamsig._operators.mean import Mean
from streamsig._operators.rows import Rows

_ALL: list[type[Operator]] = [Rows, Mean, Product, Inverse, Logarithm, Exp]
_ALL += [Gram, Paired, Mmd, Score]
OPERATORS = {cls.kind: cls for cls in _ALL}
