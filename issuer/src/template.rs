//! The issuer's small templates: file names and Redis keys.

use minijinja::Value;
use sluice_model::template::{Failure, render_name};

pub(crate) fn render(template: &str, variables: Value) -> Result<String, Failure> {
    render_name(template, &variables)
}
