//! Takes items from a Redis list. Nothing is popped: a script moves entries to a named chunk, which stays until it
//! has been committed, and registers the chunk, so that whoever owns the slot next finds it.

use std::sync::{Arc, LazyLock};

use redis::Script;
use sluice_model::{RedisInput, Slot};

use super::{Source, Taken};
use crate::{
    block::InputInfo,
    chunks::register,
    context::Context,
    error::Result,
    read::Input,
    redis::Connection,
    state::{Ticket, slot_folder},
};

const CHUNK_ENTRIES: u64 = 1000;
const MAX_CHUNK_BYTES: u64 = 4 << 20;
/// Several chunks are read ahead, so each may take only a fraction of `maxMemory`.
const CHUNKS_IN_MEMORY: u64 = 16;

/// KEYS: the list, the register and a new chunk. ARGV: the chunk's most entries, and the bytes at which it is full.
/// Gives the list's length and the register.
///
/// A full Redis refuses a script's first write if that may take memory, and none after it. So the first is a `DEL`.
static TAKE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local entries, most, room = {}, tonumber(ARGV[1]), tonumber(ARGV[2])
         repeat
           local more = redis.call('LRANGE', KEYS[1], #entries, #entries + math.min(#entries, 31))
           for _, entry in ipairs(more) do
             if room > 0 and #entries < most then
               entries[#entries + 1] = entry
               room = room - #entry
             end
           end
         until #more == 0 or room <= 0 or #entries >= most
         if #entries > 0 then
           redis.call('DEL', KEYS[3])
           redis.call('RPUSH', KEYS[2], KEYS[3])
           redis.call('RPUSH', KEYS[3], unpack(entries))
           redis.call('LTRIM', KEYS[1], #entries, -1)
         end
         return {redis.call('LLEN', KEYS[1]), redis.call('LRANGE', KEYS[2], 0, -1)}",
    )
});

pub(super) struct RedisSource {
    cx: Arc<Context>,
    spec: RedisInput,
    left: u64,
}

impl RedisSource {
    pub fn new(cx: &Arc<Context>, spec: &RedisInput) -> Self {
        Self { cx: Arc::clone(cx), spec: spec.clone(), left: 0 }
    }

    /// A replica reads its own chunks, and the first also those of replicas that no longer exist.
    fn owns(&self, chunk: &str) -> bool {
        let slot = &self.cx.slot;
        let is_of = |replica: Option<&Slot>| chunk.rsplit(':').nth(1) == Some(&slot_folder(slot, replica));
        is_of(slot.slot.as_ref())
            || (slot.slot.as_ref() == slot.slots.first() && !slot.slots.iter().map(Some).any(is_of))
    }
}

#[async_trait::async_trait]
impl Source for RedisSource {
    /// A chunk is committed whole.
    async fn resume(&mut self, _: &Ticket) -> Result<Option<Input>> {
        Ok(None)
    }

    async fn poll(&mut self, _: usize, taken: &mut Taken) -> Result<Vec<Input>> {
        taken.forget_settled();
        let (cx, list) = (&self.cx, &self.spec.key);
        let (spec, slot) = (&self.spec, &slot_folder(&cx.slot, cx.slot.slot.as_ref()));
        let bytes = (cx.slot.spec.max_memory / CHUNKS_IN_MEMORY).clamp(1, MAX_CHUNK_BYTES);
        let take = |mut redis: Connection| async move {
            let register = register(cx, spec, redis.has_hash_slots && !list.contains('{'));
            // A new name for each try: after a lost reply, the last name may already have been consumed.
            let chunk = format!("{register}:{slot}:{:032x}", fastrand::u128(..));
            TAKE.key(list).key(register).key(chunk).arg(CHUNK_ENTRIES).arg(bytes).invoke_async(&mut redis).await
        };
        let (left, chunks): (u64, Vec<String>) = cx.ask_redis(&self.spec.connection(), take).await?;
        self.left = left;
        let info = || InputInfo { key: list.clone(), source: super::default_source(cx), ..InputInfo::default() };
        let ours = chunks.into_iter().filter(|chunk| self.owns(chunk)).map(Ticket::Chunk);
        Ok(ours.filter(|ticket| taken.insert(ticket.clone())).map(|ticket| Input::new(ticket, info())).collect())
    }

    /// This replica's share of the list, in chunks.
    fn backlog(&self) -> u64 {
        self.left.div_ceil(CHUNK_ENTRIES * self.cx.slot.slots.len().max(1) as u64)
    }
}
