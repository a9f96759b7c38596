//! Where a pod's runner comes from.

use serde_json::Value;

/// In `pod`: the version of the `sluice` command that the user's image has on its `PATH`.
const VERSION_ANNOTATION: &str = "sluice.dev/runner-in-image";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) const OWN_PROGRAM: &str = "/usr/local/bin/sluice";
pub(super) const RUNNER_FOLDER: &str = "/.sluice/bin";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RunnerSource {
    OwnImage,
    /// This saves the turn of the kubelet that an init container takes.
    UsersImage,
    InitContainer,
}

impl RunnerSource {
    /// `pod` is what the user has set. A runner of another version would pass over the fields that it does not know, so
    /// after an upgrade of the operator the init container is back.
    pub(super) fn of(pod: &Value, own_image: &str) -> Self {
        if pod["spec"]["containers"][0]["image"].as_str().is_none_or(|image| image == own_image) {
            Self::OwnImage
        } else if pod["metadata"]["annotations"][VERSION_ANNOTATION] == VERSION {
            Self::UsersImage
        } else {
            Self::InitContainer
        }
    }

    /// The operator cannot look into an image, so a runner from there checks its own version.
    pub(super) fn command(self, subcommand: &str) -> Vec<String> {
        let copied = format!("{RUNNER_FOLDER}/sluice");
        let words: &[&str] = match self {
            Self::OwnImage => &[OWN_PROGRAM, "runner", subcommand],
            Self::UsersImage => &["sluice", "runner", subcommand, "--operator-version", VERSION],
            Self::InitContainer => &[&copied, "runner", subcommand],
        };
        words.iter().map(|word| (*word).to_owned()).collect()
    }
}
