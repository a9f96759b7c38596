//! The documented answers of stores that cannot be installed, given by a gateway before MinIO.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use crate::{Gateway, Reply, Request, S3};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Imitation {
    /// An upload whose completion met a 412 answers 409 from then on.
    Aws,
    /// Parts must be of one size, and a 412 aborts the upload.
    R2,
    /// As `R2`, and a second write to a key within a second gets a 429.
    R2WithRateLimit,
    /// `If-Match` on a write holds only without quotes, and completing an upload that is gone is a 500.
    Ceph,
    /// No conditions on writes or completions.
    Gcs,
    /// Listings come in no order.
    S3Express,
    /// Every write needs a checksum.
    ObjectLock,
}

#[derive(Default)]
struct Seen {
    /// Uploads whose completion met a 412.
    refused: HashSet<String>,
    part_sizes: HashMap<String, BTreeMap<u32, usize>>,
    written: HashMap<String, Instant>,
}

impl Imitation {
    pub fn before(self, minio: &S3) -> Gateway {
        let seen = Mutex::default();
        Gateway::to(minio.address(), move |request| match self {
            Self::Aws => once_refused(request, &seen, Reply::error(409, "ConditionalRequestConflict", "")),
            Self::R2 => r2(request, &seen),
            Self::R2WithRateLimit => rate_limit(request, &seen).or_else(|| r2(request, &seen)),
            Self::Ceph => ceph(request),
            Self::Gcs => gcs(request),
            Self::S3Express => s3_express(request),
            Self::ObjectLock => object_lock(request),
        })
    }
}

fn lock(seen: &Mutex<Seen>) -> MutexGuard<'_, Seen> {
    seen.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives `reply` to every completion of an upload after one that met a 412.
fn once_refused(request: &Request, seen: &Mutex<Seen>, reply: Reply) -> Option<Reply> {
    let upload = request.completes()?;
    if lock(seen).refused.contains(upload) {
        return Some(reply);
    }
    let reply = request.forward();
    lock(seen).refused.extend(reply.is_error("PreconditionFailed").then(|| upload.to_owned()));
    Some(reply)
}

fn r2(request: &Request, seen: &Mutex<Seen>) -> Option<Reply> {
    let (upload, gone) = (request.parameter("uploadId")?, Reply::error(404, "NoSuchUpload", ""));
    let mut known = lock(seen);
    if known.refused.contains(upload) && request.method != "DELETE" {
        return Some(gone);
    }
    let sizes = known.part_sizes.entry(upload.to_owned()).or_default();
    sizes.extend(request.parameter("partNumber").and_then(|number| Some((number.parse().ok()?, request.body.len()))));
    if request.completes().is_some() && sizes.values().rev().skip(1).collect::<HashSet<_>>().len() > 1 {
        return Some(Reply::error(400, "InvalidPart", "All non-trailing parts must have the same length."));
    }
    drop(known);
    once_refused(request, seen, gone)
}

fn rate_limit(request: &Request, seen: &Mutex<Seen>) -> Option<Reply> {
    let is_put = request.method == "PUT" && request.parameter("uploadId").is_none();
    if !is_put && request.completes().is_none() {
        return None;
    }
    let written = &mut lock(seen).written;
    if written.get(&request.path).is_some_and(|last| last.elapsed() < Duration::from_secs(1)) {
        return Some(Reply::error(429, "TooManyRequests", "One write a second."));
    }
    written.insert(request.path.clone(), Instant::now());
    None
}

fn ceph(request: &Request) -> Option<Reply> {
    if request.method != "GET" && request.header("if-match").is_some_and(|e_tag| e_tag.starts_with('"')) {
        return Some(Reply::error(412, "PreconditionFailed", ""));
    }
    let reply = request.completes().map(|_| request.forward())?;
    let in_progress = Reply::error(500, "InternalError", "This multipart completion is already in progress");
    Some(if reply.is_error("NoSuchUpload") { in_progress } else { reply })
}

fn gcs(request: &Request) -> Option<Reply> {
    let has_condition = request.header("if-match").or(request.header("if-none-match")).is_some();
    (has_condition && request.method != "GET").then(|| Reply::error(400, "NotImplemented", "No preconditions here."))
}

fn s3_express(request: &Request) -> Option<Reply> {
    let reply = request.parameter("list-type").map(|_| request.forward())?;
    let text = reply.text();
    let objects = text.split("<Contents>").filter_map(|rest| Some(rest.split_once("</Contents>")?.0));
    let reversed = objects.fold(String::new(), |rest, object| format!("<Contents>{object}</Contents>{rest}"));
    Some(Reply::new(200, &format!("<ListBucketResult>{reversed}</ListBucketResult>")))
}

fn object_lock(request: &Request) -> Option<Reply> {
    let message = "Content-MD5 OR x-amz-checksum- HTTP header is required for requests with Object Lock parameters";
    let lacks_checksum = request.method == "PUT" && request.header("content-md5").is_none();
    lacks_checksum.then(|| Reply::error(400, "InvalidRequest", message))
}
