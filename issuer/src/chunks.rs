//! Reads and removes chunks: the Redis lists that hold entries between being taken from an input and being committed.

use redis::AsyncCommands;
use sluice_model::RedisInput;

use crate::{Error, context::Context, error::Result};

/// The key of the list of an issuer's chunks. With `in_lists_slot`, a hash tag puts it and them beside the input.
pub(crate) fn register(cx: &Context, spec: &RedisInput, in_lists_slot: bool) -> String {
    let tag = if in_lists_slot { format!(":{{{}}}", spec.key) } else { String::new() };
    format!("{}:sluice:{}:{}{tag}", spec.key, cx.slot.namespace, cx.slot.state_name)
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
    // A chunk is named `REGISTER:SLOT:RANDOM`.
    let register = chunk.rsplitn(3, ':').last().unwrap_or(chunk);
    // A full Redis refuses a transaction. Without one, the worst is a chunk that is registered and empty.
    let mut pipeline = redis::pipe();
    let pipeline = &*pipeline.del(chunk).lrem(register, 0, chunk);
    cx.ask_redis(&spec.connection(), |mut redis| async move { pipeline.exec_async(&mut redis).await }).await
}
