//! Where committed seeds go. The simulation has a frontier of its own, since Redis does not run on its clock.

use async_trait::async_trait;

use crate::{block::Seed, context::Context, error::Result, seeds};

#[async_trait]
pub(crate) trait Frontier: Send + Sync {
    /// May be repeated with the same seeds.
    async fn push(&self, cx: &Context, seeds: &[Seed]) -> Result<()>;
}

pub(crate) struct RedisFrontier;

#[async_trait]
impl Frontier for RedisFrontier {
    async fn push(&self, cx: &Context, seeds: &[Seed]) -> Result<()> {
        seeds::push(cx, seeds).await
    }
}
