//! Reads and removes chunks: the Redis lists that hold entries between being taken from an input and being committed.

use redis::AsyncCommands;
use sluice_model::RedisInput;

use crate::{Error, context::Context, error::Result};

/// The key of the list of an issuer's chunks.
pub(crate) fn register(cx: &Context, spec: &RedisInput) -> String {
    format!("{}:sluice:{}:{}", spec.key, cx.slot.namespace, cx.slot.state_name)
}

fn spec(cx: &Context) -> Result<&RedisInput> {
    let message = "input: a committed chunk has yet to be removed from Redis; go back to input.redis for one start";
    cx.slot.spec.input.redis().ok_or_else(|| Error::Stalled(message.into()))
}

pub(crate) async fn read_chunk(cx: &Context, chunk: &str) -> Result<Vec<Vec<u8>>> {
    cx.ask_redis(&spec(cx)?.connection(), |mut redis| async move { redis.lrange(chunk, 0, -1).await }).await
}

pub(crate) async fn remove_chunk(cx: &Context, chunk: &str) -> Result<()> {
    let spec = spec(cx)?;
    let mut pipeline = redis::pipe();
    let pipeline = &*pipeline.atomic().del(chunk).lrem(register(cx, spec), 0, chunk);
    cx.ask_redis(&spec.connection(), |mut redis| async move { pipeline.exec_async(&mut redis).await }).await
}
