//! A manifest's `env` on a machine that has no Secrets or ConfigMaps.

use std::{collections::BTreeMap, env};

use k8s_openapi::api::core::v1::EnvVar;
use sluice_crds::v1alpha1::IssuerSpec;

/// The variables to add to this process's own. One with `valueFrom` keeps the value that it has here.
pub fn resolve(variables: &[EnvVar]) -> BTreeMap<String, String> {
    let mut resolved = BTreeMap::new();
    for variable in variables {
        let value = match &variable.value_from {
            Some(_) => env::var(&variable.name).ok(),
            None => Some(expand(variable.value.as_deref().unwrap_or_default(), &resolved)),
        };
        resolved.extend(value.map(|value| (variable.name.clone(), value)));
    }
    resolved
}

/// The variables that a pod would be sure to get, and that this process has no value for.
pub fn unset<'a>(variables: impl IntoIterator<Item = &'a EnvVar>) -> Vec<&'a str> {
    let is_required = |variable: &&EnvVar| {
        variable.value_from.as_ref().is_some_and(|source| {
            let secret = source.secret_key_ref.as_ref().and_then(|key| key.optional);
            secret.or(source.config_map_key_ref.as_ref().and_then(|key| key.optional)) != Some(true)
        })
    };
    let names = variables.into_iter().filter(is_required).map(|variable| variable.name.as_str());
    let mut names: Vec<_> = names.filter(|name| env::var_os(name).is_none()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// The spec of an issuer that runs in this process, whose environment its `env` cannot change.
pub fn for_issuer(spec: &IssuerSpec) -> IssuerSpec {
    let (mut spec, variables) = (spec.clone(), resolve(&spec.env));
    if let Some(from_env) = variables.get("REDIS_URL") {
        let input = spec.input.redis.iter_mut().map(|redis| (&mut redis.url, &mut redis.url_secret_ref));
        let seeds = spec.seeds.iter_mut().map(|seeds| (&mut seeds.redis.url, &mut seeds.redis.url_secret_ref));
        for (url, secret) in input.chain(seeds).filter(|(url, _)| url.is_none()) {
            (*url, *secret) = (Some(from_env.clone()), None);
        }
    }
    spec.env =
        variables.into_iter().map(|(name, value)| EnvVar { name, value: Some(value), value_from: None }).collect();
    spec
}

/// As the kubelet does: `$(NAME)` is an earlier variable of the list, or else stays, and `$$` is `$`.
fn expand(text: &str, earlier: &BTreeMap<String, String>) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        rest = match after.strip_prefix('(').and_then(|reference| reference.split_once(')')) {
            Some((name, after)) => {
                expanded += &earlier.get(name).cloned().unwrap_or_else(|| format!("$({name})"));
                after
            }
            None => {
                expanded.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_expand_as_on_a_container() {
        let earlier = BTreeMap::from([("A".to_owned(), "$(A)1".to_owned())]);
        for (text, expanded) in [("x$(A)y", "x$(A)1y"), ("$$(A)", "$(A)"), ("$(B) $A $(A $", "$(B) $A $(A $")] {
            assert_eq!(expand(text, &earlier), expanded);
        }
    }
}
