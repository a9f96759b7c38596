//! Keeps one namespace from taking the time or the memory that the others need.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    thread,
};

use kube::Resource;
use serde::de::DeserializeOwned;
use sluice_model::Invalid;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::{
    controller::lock,
    stored::{Stored, Unparsed, key},
};

/// Parsers recurse as deep as their limits allow. Only the pages that are touched take memory.
const STACK_BYTES: usize = 64 << 20;
/// Validating one spec may take as much memory as its rendered parts.
const VALIDATIONS_AT_ONCE: usize = 2;

const MAX_OBJECT_BYTES: usize = 32 << 20;
/// For the decoded objects of one kind.
const MAX_NAMESPACE_BYTES: usize = 48 << 20;
/// An object of up to this size is always served. A quota on the number of objects bounds those.
const SMALL_OBJECT_BYTES: usize = 32 << 10;

/// A queue for each namespace, from which one at a time is served.
#[derive(Default)]
struct Turns {
    queues: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Turns {
    /// The turn lasts until the result is dropped.
    async fn wait(&self, namespace: &str) -> Option<OwnedSemaphorePermit> {
        let queue = {
            let mut queues = lock(&self.queues);
            queues.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
                let queue = Arc::new(Semaphore::new(1));
                queues.retain(|_, queue| queue.strong_count() > 0);
                queues.insert(namespace.to_owned(), Arc::downgrade(&queue));
                queue
            })
        };
        queue.acquire_owned().await.ok()
    }
}

/// Works on specs away from the watches and the lease, on one thread at a time for each namespace.
pub(crate) struct Compute {
    turns: Turns,
    validations: Semaphore,
}

impl Default for Compute {
    fn default() -> Self {
        Self { turns: Turns::default(), validations: Semaphore::new(VALIDATIONS_AT_ONCE) }
    }
}

impl Compute {
    pub async fn run<T: Send + 'static>(&self, namespace: &str, work: impl FnOnce() -> T + Send + 'static) -> T {
        let _turn = self.turns.wait(namespace).await;
        on_a_thread(work).await
    }

    /// For work that renders all of a spec's templates.
    pub async fn validate<T: Send + 'static>(&self, namespace: &str, work: impl FnOnce() -> T + Send + 'static) -> T {
        let _turn = self.turns.wait(namespace).await;
        let _room = self.validations.acquire().await;
        on_a_thread(work).await
    }
}

/// A panic in `work` becomes one of the caller's.
async fn on_a_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (send, result) = oneshot::channel();
    let runtime = tokio::runtime::Handle::current();
    let work = move || {
        // The work may set a timer.
        let _runtime = runtime.enter();
        _ = send.send(std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)));
    };
    thread::Builder::new().stack_size(STACK_BYTES).spawn(work).expect("a thread for the work");
    result.await.expect("the thread answers").unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The memory that the large objects of one kind take: by namespace and name, with the generation that was admitted.
#[derive(Default)]
pub(crate) struct LargeObjects(HashMap<String, HashMap<String, (usize, Option<i64>)>>);

impl LargeObjects {
    /// Decodes an object, unless it would take too much memory. One that has been admitted may grow in its status.
    pub fn admit<K: Resource + DeserializeOwned>(&mut self, object: Unparsed<K>) -> Stored<K> {
        let ((namespace, name), bytes, generation) = (key(&object), object.decoded_bytes(), object.meta().generation);
        let was_admitted = self.remove(&namespace, &name).is_some_and(|admitted| admitted == generation);
        if bytes <= SMALL_OBJECT_BYTES {
            return object.decode();
        }
        let others: usize = self.0.get(&namespace).into_iter().flat_map(HashMap::values).map(|(bytes, _)| bytes).sum();
        let fault = match () {
            () if was_admitted => None,
            () if bytes > MAX_OBJECT_BYTES => Some("has more than about 400,000 values; put large data in storage"),
            () if others + bytes > MAX_NAMESPACE_BYTES => Some(
                "is large, and this namespace's large objects already take their 48 MiB of the operator's memory; \
                 delete some, and then edit or annotate this one",
            ),
            () => None,
        };
        if let Some(fault) = fault {
            return object.refuse(Invalid::new("spec", fault));
        }
        self.0.entry(namespace).or_default().insert(name, (bytes, generation));
        object.decode()
    }

    /// Gives the generation of the object, if it was a large one.
    pub fn remove(&mut self, namespace: &str, name: &str) -> Option<Option<i64>> {
        let objects = self.0.get_mut(namespace)?;
        let (_, generation) = objects.remove(name)?;
        if objects.is_empty() {
            self.0.remove(namespace);
        }
        Some(generation)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use sluice_crds::v1alpha1::Workflow;

    use super::*;

    fn fault(objects: &mut LargeObjects, namespace: &str, name: &str, value: &str) -> Option<String> {
        let metadata =
            format!(r#"{{"namespace":"{namespace}","name":"{name}","managedFields":[{{"fieldsV1":{value}}}]}}"#);
        let text = format!(r#"{{"metadata":{metadata},"spec":{{"tasks":[],"parameters":{{"a":{value}}}}}}}"#);
        match objects.admit::<Workflow>(serde_json::from_str(&text).unwrap()) {
            Stored::Decoded(_) => None,
            Stored::Undecodable(object) => Some(object.fault.to_string()),
        }
    }

    #[test]
    fn an_object_that_is_too_deep_or_too_large_is_refused_alone() {
        let (mut objects, zeros) = (LargeObjects::default(), |count| format!("[{}0]", "0,".repeat(count)));
        let deep = "[".repeat(5000) + &"]".repeat(5000);
        assert!(fault(&mut objects, "a", "deep", &deep).unwrap().starts_with("spec.parameters: is nested"));
        assert!(fault(&mut objects, "a", "huge", &zeros(500_000)).unwrap().contains("400,000 values"));

        let large = zeros(300_000);
        assert_eq!(
            ["1", "2", "2", "3"].map(|name| fault(&mut objects, "a", name, &large).is_some()),
            [false, false, false, true]
        );
        assert_eq!((fault(&mut objects, "a", "small", "1"), fault(&mut objects, "b", "1", &large)), (None, None));
        objects.remove("a", "1");
        assert_eq!(fault(&mut objects, "a", "3", &large), None);
    }

    #[tokio::test]
    async fn work_that_never_ends_holds_up_only_its_own_namespace() {
        let (compute, (_never, blocked)) = (Compute::default(), std::sync::mpsc::channel::<()>());
        let mut stuck = compute.validate("a", move || blocked.recv()).boxed();
        let mut queued = compute.validate("a", || ()).boxed();
        assert!((&mut stuck).now_or_never().is_none() && (&mut queued).now_or_never().is_none());
        assert_eq!((compute.validate("b", || 1).await, compute.run("b", || 2).await), (1, 2));
        assert!(queued.now_or_never().is_none());
    }
}
