use pyo3::prelude::*;

#[pyfunction]
fn answer() -> i32 {
    42
}

#[pymodule]
fn tiny(_: Python, module: &PyModule) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(answer, module)?)
}
