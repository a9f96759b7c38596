//! Objects as the API server stores them. One that is too deep, too large or not of its type breaks no watch.

use std::{borrow::Cow, collections::BTreeMap, marker::PhantomData, sync::Arc};

use kube::{Resource, ResourceExt, core::ObjectMeta};
use serde::{Deserialize, Deserializer, de::DeserializeOwned, de::Error as _};
use serde_json::{Value, value::RawValue};
use sluice_model::Invalid;

/// What a JSON value takes in memory beside its text.
const VALUE_BYTES: usize = size_of::<Value>();
const MAX_NOTIFY_BYTES: usize = 32 << 10;

/// An object whose metadata alone has been parsed. The rest is text, which no depth of nesting makes unreadable.
#[derive(Clone, Debug)]
pub(crate) struct Unparsed<K> {
    metadata: ObjectMeta,
    fields: BTreeMap<String, Box<RawValue>>,
    kind: PhantomData<K>,
}

#[derive(Clone, Debug)]
pub(crate) enum Stored<K> {
    Decoded(Arc<K>),
    /// Unlike kube's `DeserializeGuard` this names the field at fault, and keeps the status.
    Undecodable(Arc<Undecodable>),
}

#[derive(Clone, Debug)]
pub(crate) struct Undecodable {
    pub metadata: ObjectMeta,
    status: Option<Box<RawValue>>,
    /// The spec's `notify`, which may still say whom to tell of the fault.
    pub notify: Value,
    pub fault: Invalid,
}

impl<'de, K> Deserialize<'de> for Unparsed<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = BTreeMap::<String, Box<RawValue>>::deserialize(deserializer)?;
        let metadata = fields.remove("metadata").ok_or_else(|| D::Error::missing_field("metadata"))?;
        let metadata = parse_metadata(metadata.get()).map_err(D::Error::custom)?;
        Ok(Self { metadata, fields, kind: PhantomData })
    }
}

/// Leaves out two fields that are as large and as deep as the spec, and that nothing here reads.
fn parse_metadata(text: &str) -> serde_json::Result<ObjectMeta> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
    fields.remove("managedFields");
    let mut metadata: ObjectMeta = serde_json::from_str(&serde_json::to_string(&fields)?)?;
    metadata.annotations.iter_mut().for_each(|all| _ = all.remove("kubectl.kubernetes.io/last-applied-configuration"));
    Ok(metadata)
}

impl<K: Resource + DeserializeOwned> Unparsed<K> {
    /// About how much memory the decoded object takes. A spec may be free-form throughout, and a status is mostly typed.
    pub fn decoded_bytes(&self) -> usize {
        let bytes = |(name, text): (&String, &RawValue)| {
            let values = text.get().bytes().filter(|byte| b",[{".contains(byte)).count();
            text.get().len() + values * if name == "spec" { VALUE_BYTES } else { VALUE_BYTES / 4 }
        };
        let metadata = serde_json::to_vec(&self.metadata).map_or(0, |text| text.len());
        2 * metadata + self.fields.iter().map(|(name, text)| bytes((name, text))).sum::<usize>()
    }

    pub fn decode(self) -> Stored<K> {
        match self.parse() {
            Ok(object) => Stored::Decoded(Arc::new(object)),
            Err(fault) => self.refuse(fault),
        }
    }

    pub fn parse(&self) -> Result<K, Invalid> {
        let fields = self.fields.iter().map(|(name, text)| format!(",{}:{text}", Value::from(name.as_str())));
        let text = format!(r#"{{"metadata":{{}}{}}}"#, fields.collect::<String>());
        let parsed = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text));
        let mut object: K = parsed.map_err(|error| {
            let cause = error.inner().to_string();
            match cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause) {
                "recursion limit exceeded" => {
                    let field: Vec<_> = error.path().iter().take(2).map(ToString::to_string).collect();
                    Invalid::new(field.join("."), "is nested more than 120 levels deep; flatten it")
                }
                cause => Invalid::new(error.path().to_string(), cause),
            }
        })?;
        *object.meta_mut() = self.metadata.clone();
        Ok(object)
    }

    /// Keeps only what is needed to tell the object of its fault.
    pub fn refuse(mut self, fault: Invalid) -> Stored<K> {
        let spec = self.fields.get("spec").map(|spec| field(spec, "workflowSpec").unwrap_or(spec));
        let notify = spec.and_then(|spec| field(spec, "notify")).filter(|text| text.get().len() <= MAX_NOTIFY_BYTES);
        let notify = notify.and_then(|text| serde_json::from_str(text.get()).ok()).unwrap_or_default();
        let metadata = ObjectMeta { annotations: None, labels: None, ..self.metadata };
        Stored::Undecodable(Arc::new(Undecodable { metadata, status: self.fields.remove("status"), notify, fault }))
    }
}

fn field<'a>(object: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(object.get()).ok()?.remove(name)
}

impl Undecodable {
    pub fn status(&self) -> Value {
        self.status.as_ref().and_then(|text| serde_json::from_str(text.get()).ok()).unwrap_or_default()
    }
}

impl<K> Stored<K> {
    pub fn decoded(&self) -> Option<Arc<K>> {
        match self {
            Self::Decoded(object) => Some(object.clone()),
            Self::Undecodable(_) => None,
        }
    }
}

/// A namespace and a name.
pub(crate) type Key = (String, String);

pub(crate) fn key(object: &impl Resource) -> Key {
    (object.namespace().unwrap_or_default(), object.name_any())
}

/// The items of [`Resource`] that a wrapper takes from the type `K` in it.
macro_rules! same_kind_as_k {
    () => {
        type DynamicType = K::DynamicType;
        type Scope = K::Scope;

        fn kind(dynamic: &Self::DynamicType) -> Cow<'_, str> {
            K::kind(dynamic)
        }

        fn group(dynamic: &Self::DynamicType) -> Cow<'_, str> {
            K::group(dynamic)
        }

        fn version(dynamic: &Self::DynamicType) -> Cow<'_, str> {
            K::version(dynamic)
        }

        fn plural(dynamic: &Self::DynamicType) -> Cow<'_, str> {
            K::plural(dynamic)
        }
    };
}

impl<K: Resource> Resource for Unparsed<K> {
    same_kind_as_k!();

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl<K: Resource + Clone> Resource for Stored<K> {
    same_kind_as_k!();

    fn meta(&self) -> &ObjectMeta {
        match self {
            Self::Decoded(object) => object.meta(),
            Self::Undecodable(object) => &object.metadata,
        }
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        match self {
            Self::Decoded(object) => Arc::make_mut(object).meta_mut(),
            Self::Undecodable(object) => &mut Arc::make_mut(object).metadata,
        }
    }
}
