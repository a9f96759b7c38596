//! A crawl's frontier in memory, in place of Redis.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use super::Client;
use crate::{
    block::Seed,
    context::{Context, Frontier},
    error::Result,
};

/// Each seed's key and text.
pub type Pushed = Arc<Mutex<BTreeSet<(String, String)>>>;

/// A push meets the same faults as the pod's calls to its store.
pub struct MemoryFrontier {
    pub pushed: Pushed,
    pub pod: Arc<Client>,
}

#[async_trait::async_trait]
impl Frontier for MemoryFrontier {
    async fn push(&self, cx: &Context, seeds: &[Seed]) -> Result<()> {
        let push = || {
            let seeds: Vec<_> = seeds.iter().map(|seed| (seed.key.clone(), seed.text.clone())).collect();
            let pushed = Arc::clone(&self.pushed);
            self.pod.call("push", move |_| {
                pushed.lock().unwrap().extend(seeds);
                Ok(())
            })
        };
        Ok(cx.retry(push).await?)
    }
}
