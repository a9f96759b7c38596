//! The issuer's small templates: file names and Redis keys.

use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior, Value};

pub(crate) fn render(template: &str, variables: Value) -> Result<String, minijinja::Error> {
    static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(10_000));
        environment
    });
    ENVIRONMENT.render_str(template, variables)
}
