"""LLVM's vectors as types of numba's."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

INT = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, name: str, element: Any, length: int) -> None:
        super().__init__(name)
        self._element, self._length = element, length

    @property
    def llvm(self) -> Any:
        return ir.VectorType(self._element(), self._length)

    def broadcast(self, builder: Any, scalar: Any) -> Any:
        """A vector of this length, with a scalar of any type in every place."""
        empty = ir.VectorType(scalar.type, self._length)(ir.Undefined)
        first = builder.insert_element(empty, scalar, INT(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(INT, self._length)(None))

    def address(self, context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
        """Of the vector at a flat offset of a contiguous array."""
        data = context.make_array(kind)(context, builder, array).data
        return builder.bitcast(builder.gep(data, [offset]), self.llvm.as_pointer())


@register_model(VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, kind.llvm)
