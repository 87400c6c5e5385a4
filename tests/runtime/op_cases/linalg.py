import numpy as np

from op_cases import case, floats


def magnitudes(**arguments):
    """The signs and phases of vectors are arbitrary."""
    # TensorFlow leaves garbage in the scalars that stand for vectors that were not asked for.
    return lambda tf, op: [tf.abs(x) if x.ndim else tf.zeros_like(x) for x in op(**arguments)]


for unit in (0, 1j):

    def matrices(*shape, unit=unit):
        return floats(*shape, dtype=np.float64) + unit * floats(*shape, dtype=np.float64)

    square, sides = matrices(2, 3, 3), matrices(2, 3, 2)
    positive = square @ square.conj().swapaxes(1, 2) + np.eye(3)
    case("Cholesky MatrixSquareRoot", input=positive)
    case("LogMatrixDeterminant Lu MatrixDeterminant", input=square)
    case("MatrixInverse", input=square, adjoint=True)
    case("MatrixSolve MatrixTriangularSolve", matrix=square, rhs=sides, adjoint=True)
    case("MatrixSolveLs", matrix=sides, rhs=square, l2_regularizer=0.5)
    case("Qr", magnitudes(input=sides, full_matrices=True))
    for has_vectors in (False, True):
        # TensorFlow leaves a real matrix's eigenvalues unsorted.
        case("Eig", magnitudes(input=square + 0j, compute_v=has_vectors, Tout="complex128"))
        case("SelfAdjointEigV2", magnitudes(input=positive, compute_v=has_vectors))
        case("Svd", magnitudes(input=sides, compute_uv=has_vectors))
    case("TridiagonalSolve", diagonals=square, rhs=sides)
    rows = {name: matrices(2, 1, 3) for name in ("superdiag", "maindiag", "subdiag")}
    case("TridiagonalMatMul", rhs=sides, **rows)
case("MatrixLogarithm", input=positive + square / 4)
