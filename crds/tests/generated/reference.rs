//! The field reference, from the definitions.

use serde_json::Value;

use crate::definitions::schema;

const INTRODUCTION: &str = "# Field reference

<!-- Generated from crds/src by `make generate`. -->

The API is `sluice.dev/v1alpha1`. `kubectl explain swf.spec` shows the same text. Durations read `90s`, `5m` or `2h30m`.
A field marked * is required. Booleans default to false, and lists and maps to empty, unless their row says otherwise.
";

/// Fields whose shape is Kubernetes' own.
const FOREIGN: [&str; 3] = ["env", "resources", "conditions"];

/// Fields that borrow the shape of one that readers look up more often, which is then the one that is spelt out.
const LISTED_LAST: [&str; 3] = ["hooks", "lowestFailure", "output"];

/// The objects that have been listed, so that another of the same shape can refer to the first.
type Listed<'a> = Vec<(Vec<&'a String>, String)>;

pub fn page() -> String {
    let [workflow, cron_workflow, issuer] = sluice_crds::v1alpha1::definitions();
    let (mut page, mut listed) = (INTRODUCTION.to_owned(), Listed::new());
    for definition in [&issuer, &workflow, &cron_workflow] {
        let (names, schema) = (&definition["spec"]["names"], schema(definition));
        let (kind, short) = (text(&names["kind"]), text(&names["shortNames"][0]));
        page += &format!("\n## {kind} (`{short}`)\n\n{}\n", text(&schema["description"]));
        for part in ["spec", "status"] {
            let node = &schema["properties"][part];
            listed.push((field_names(node), format!("{short}.{part}")));
            page += &format!("\n### `{short}.{part}`\n\n| Field | Type | Meaning |\n|---|---|---|\n");
            page += &rows(&format!("{short}.{part}"), "", node, &mut listed);
        }
    }
    page
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn field_names(node: &Value) -> Vec<&String> {
    node["properties"].as_object().into_iter().flat_map(|fields| fields.keys()).collect()
}

fn rows<'a>(table: &str, prefix: &str, node: &'a Value, listed: &mut Listed<'a>) -> String {
    let mut text_of_rows = String::new();
    let mut fields: Vec<_> = node["properties"].as_object().into_iter().flatten().collect();
    fields.sort_by_key(|(name, _)| LISTED_LAST.contains(&name.as_str()));
    for (name, field) in fields {
        let required = node["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
        let mut meaning = text(&field["description"]).replace('\n', " ").replace('|', "\\|");
        let (suffix, inner) = match (field.get("items"), field.get("additionalProperties")) {
            (Some(element), _) => ("[]", element),
            (_, Some(element)) => (".NAME", element),
            _ => ("", field),
        };
        let (path, shape) = (format!("{prefix}{name}{suffix}"), field_names(inner));
        let mut children = String::new();
        match listed.iter().find(|(known, _)| *known == shape) {
            _ if shape.is_empty() || FOREIGN.contains(&name.as_str()) => {}
            Some((_, first)) => meaning += &format!(" Fields as in `{first}`."),
            None => {
                listed.push((shape, format!("{table}.{path}")));
                children = rows(table, &format!("{path}."), inner, listed);
            }
        }
        let mark = if required { "*" } else { "" };
        text_of_rows += &format!("| `{prefix}{name}`{mark} | {} | {meaning} |\n{children}", type_of(field));
    }
    text_of_rows
}

fn type_of(node: &Value) -> String {
    match (node["type"].as_str(), node.get("additionalProperties")) {
        (Some("array"), _) => format!("list of {}", type_of(&node["items"])),
        (Some("object"), Some(element)) => format!("map of {}", type_of(element)),
        (Some("string"), _) if node["format"] == "date-time" => "time".into(),
        (Some(kind), _) => kind.into(),
        (None, _) if node["x-kubernetes-int-or-string"] == true => "integer or string".into(),
        (None, _) => "any".into(),
    }
}
