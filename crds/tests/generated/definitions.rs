//! What GitOps tools and `kubectl explain` need of the definitions.

use serde_json::{Value, json};

pub fn yaml(definition: &Value) -> String {
    let mut definition = definition.clone();
    // Uninstalling or pruning a definition would delete every object of its kind.
    definition["metadata"]["annotations"] =
        json!({"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Delete=false"});
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let text = serde_saphyr::to_string_with_options(&definition, options).unwrap();
    format!("# Generated from crds/src by `make generate`.\n{text}")
}

pub fn schema(definition: &Value) -> &Value {
    &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

/// Every node under `schema`, with its path.
fn nodes<'a>(path: &str, schema: &'a Value) -> Vec<(String, &'a Value)> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let fields = fields.map(|(name, field)| (format!("{path}.{name}"), field));
    let elements = ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key));
    let children = fields.chain(elements.map(|element| (format!("{path}[]"), element)));
    children.flat_map(|(path, child)| [vec![(path.clone(), child)], nodes(&path, child)].concat()).collect()
}

#[test]
fn every_field_has_a_description() {
    for definition in sluice_crds::v1alpha1::definitions() {
        let mut bare = nodes("", schema(&definition));
        bare.retain(|(path, node)| !path.ends_with("[]") && node["description"].as_str().is_none_or(str::is_empty));
        assert_eq!(bare, []);
    }
}

#[test]
fn the_only_default_is_an_observed_generation_of_minus_one() {
    for definition in sluice_crds::v1alpha1::definitions() {
        let nodes = nodes("", schema(&definition));
        let defaults: Vec<_> = nodes.iter().filter_map(|(path, node)| Some((&**path, node.get("default")?))).collect();
        let expected = [(".status", &json!({"observedGeneration": -1})), (".status.observedGeneration", &json!(-1))];
        assert_eq!(defaults, expected);
    }
}

#[test]
fn each_definition_fits_the_annotation_of_a_client_side_apply() {
    for definition in sluice_crds::v1alpha1::definitions() {
        assert!(definition.to_string().len() < 262_144);
    }
}

#[test]
fn each_printer_column_names_a_field() {
    for definition in sluice_crds::v1alpha1::definitions() {
        let nodes = nodes("", schema(&definition));
        for column in definition["spec"]["versions"][0]["additionalPrinterColumns"].as_array().unwrap() {
            let field = column["jsonPath"].as_str().unwrap().split('[').next().unwrap();
            assert!(field.starts_with(".metadata") || nodes.iter().any(|(path, _)| path == field), "{field}");
        }
    }
}
