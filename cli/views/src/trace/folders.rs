//! From one run's output folder, and its template, to those of all the runs.

use sluice_model::clean_folder;

/// The variables of a template that differ from run to run.
const OF_A_RUN: [&str; 3] = ["run.", "flow_id", "tasks"];

#[derive(Debug, PartialEq, Eq)]
pub(super) struct RunFolders {
    /// They are all in this folder.
    pub root: String,
    /// They all end so, which tells them from another task's.
    ending: String,
    /// False when they have no folder in common, so that `root` is one run's own.
    pub is_all: bool,
}

impl RunFolders {
    pub fn new(rendered: &str, template: Option<&str>) -> Self {
        let (rendered, template) = (clean_folder(rendered), clean_folder(template.unwrap_or_default()));
        let varies = |at: &usize| {
            OF_A_RUN.iter().any(|name| template[*at..].split('}').next().is_some_and(|tag| tag.contains(name)))
        };
        let Some(first) = template.match_indices('{').map(|(at, _)| at).find(varies) else {
            return Self { root: rendered, ending: String::new(), is_all: true };
        };
        match template[..first].matches('/').count() {
            0 => Self { root: rendered, ending: String::new(), is_all: false },
            shared => Self {
                root: rendered.split('/').take(shared).collect::<Vec<_>>().join("/"),
                ending: template
                    .rsplit('}')
                    .next()
                    .filter(|end| !end.is_empty())
                    .map_or_else(String::new, |end| format!("{end}/")),
                is_all: true,
            },
        }
    }

    /// For a key under `root`.
    pub fn hold(&self, key: &str) -> bool {
        key[self.root.len()..].contains(&self.ending)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_runs_are_looked_for_where_only_the_runs_own_values_differ() {
        for (template, rendered, root, held, foreign) in [
            ("{{ customer }}/rerun.a", "acme/rerun.a", "acme/rerun.a", "acme/rerun.a/1.jl", None),
            ("{{ customer }}/{{ run.date }}", "acme/2026-01-31", "acme", "acme/2025-12-01/1.jl", None),
            (
                "out/{{ run.time | strftime('%Y/%m') }}/a",
                "out/2026/01/a",
                "out",
                "out/2025/12/a/1",
                Some("out/2025/12/b/1"),
            ),
        ] {
            let folders = RunFolders::new(rendered, Some(template));
            assert!(folders.root == root && folders.is_all && folders.hold(held), "{folders:?}");
            assert!(foreign.is_none_or(|key| !folders.hold(key)));
        }
        let alone = RunFolders::new("f1/out", Some("{{ flow_id }}/out"));
        assert_eq!((alone.root.as_str(), alone.is_all), ("f1/out", false));
    }
}
