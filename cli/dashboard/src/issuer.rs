//! What an Issuer or an issuer task has in storage: its rejects, its delivery and what its pipelets take.

use std::collections::BTreeMap;

use axum::{Json, extract::Query};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluice_issuer::{
    admin::{RejectFilter, RejectRecord, find_rejects},
    steps::pipelet::{Argument, stored_descriptions},
    traceback::headline,
};
use sluice_model::{SecretKeyRef, Slot};
use sluice_views::delivery::{Delivery, Fields, Listing};

use crate::{Reply, Subject, shorten};

const REJECTS_ON_A_PAGE: usize = 50;
/// Older ones are reached by a search.
const MOST_SKIPPED: usize = 5000;
const LONGEST_TEXT: usize = 2000;
const MOST_FILES: usize = 200;
const SAMPLE_ITEMS: usize = 20;
const MOST_FIELDS: usize = 100;
const LONGEST_CELL: usize = 300;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RejectQuery {
    slot: Option<String>,
    flow_id: Option<String>,
    search: String,
    skip: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reject {
    time: Timestamp,
    slot: Option<Slot>,
    flow_id: Option<String>,
    input: String,
    line: u64,
    /// The reason on one line, with a traceback's exception in the place of the traceback.
    error: String,
    reason: String,
    text: String,
}

#[derive(Serialize)]
pub struct Rejects {
    /// The latest first.
    rejects: Vec<Reject>,
    skipped: usize,
    /// The `skip` of the pages beside this one.
    newer: Option<usize>,
    older: Option<usize>,
}

pub async fn rejects(subject: Subject, Query(query): Query<RejectQuery>) -> Reply<Rejects> {
    let (slots, skip, search) = (subject.slots().await?, query.skip.min(MOST_SKIPPED), query.search.to_lowercase());
    let is_wanted = |record: &RejectRecord| {
        let texts = [&record.input, &record.reason, &record.text].into_iter().chain(&record.flow_id);
        query.slot.as_deref().is_none_or(|slot| record.slot.as_ref().map_or("", Slot::as_str) == slot)
            && (search.is_empty() || texts.into_iter().any(|text| text.to_lowercase().contains(&search)))
    };
    let filter = RejectFilter { flow_id: query.flow_id.clone(), ..RejectFilter::default() };
    let end = skip + REJECTS_ON_A_PAGE;
    let found = find_rejects(&slots.store, &slots.all[0], &filter, end + 1, is_wanted).await?;
    let older = (found.len() > end && end <= MOST_SKIPPED).then_some(end);
    let rejects = found.into_iter().take(end).skip(skip).map(|(time, record)| Reject {
        time,
        error: shorten(&headline(&record.reason), LONGEST_CELL),
        text: shorten(record.file.as_ref().unwrap_or(&record.text), LONGEST_TEXT),
        slot: record.slot,
        flow_id: record.flow_id,
        input: record.input,
        line: record.line,
        reason: record.reason,
    });
    let newer = (skip > 0).then(|| skip.saturating_sub(REJECTS_ON_A_PAGE));
    Ok(Json(Rejects { rejects: rejects.collect(), skipped: skip, newer, older }))
}

#[derive(Serialize)]
pub struct Folder {
    #[serde(flatten)]
    latest: Listing,
    /// Of all the files that were listed.
    count: usize,
    bytes: u64,
}

pub async fn delivery(subject: Subject) -> Reply<Option<Folder>> {
    let Some(delivery) = Delivery::of(subject.location(), &subject.slots().await?).await? else {
        return Ok(Json(None));
    };
    let mut latest = delivery.list().await?;
    let (count, bytes) = (latest.files.len(), latest.files.iter().map(|file| file.bytes).sum());
    latest.files.truncate(MOST_FILES);
    Ok(Json(Some(Folder { latest, count, bytes })))
}

#[derive(Deserialize)]
pub struct FileQuery {
    file: String,
}

pub async fn sample(subject: Subject, Query(query): Query<FileQuery>) -> Reply<Vec<Fields>> {
    let Some(delivery) = Delivery::of(subject.location(), &subject.slots().await?).await? else {
        return Ok(Json(Vec::new()));
    };
    let short = |(name, value): (String, String)| (shorten(&name, LONGEST_CELL), shorten(&value, LONGEST_CELL));
    let items = delivery.sample(&query.file, SAMPLE_ITEMS).await?;
    Ok(Json(items.into_iter().map(|item| item.into_iter().take(MOST_FIELDS).map(short).collect()).collect()))
}

#[derive(Serialize)]
pub struct PipeletForm {
    step: usize,
    name: String,
    description: String,
    fields: Vec<FormField>,
    secrets: BTreeMap<String, SecretKeyRef>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FormField {
    #[serde(flatten)]
    argument: Argument,
    json_type: Option<&'static str>,
    is_required: bool,
    /// As JSON, so that no number is rounded. Never that of a password.
    value: Option<String>,
}

/// Only what a pipelet said when it last started is shown, since the dashboard runs nobody's code.
pub async fn pipelets(subject: Subject) -> Reply<Vec<PipeletForm>> {
    let slots = subject.slots().await?;
    let described = stored_descriptions(&*slots.store, &slots.all[0]).await?;
    let forms = slots.all[0].spec.steps.iter().enumerate().filter_map(|(step, found)| {
        let pipelet = found.pipelet()?;
        let (name, description) = described.get_key_value(&pipelet.name())?;
        let field = |argument: &Argument| FormField {
            json_type: argument.json_type(),
            is_required: argument.is_required(),
            value: pipelet.config.get(&argument.name).filter(|_| !argument.is_password()).map(Value::to_string),
            argument: argument.clone(),
        };
        let (fields, secrets) = (description.arguments.iter().map(field).collect(), pipelet.secrets.clone());
        Some(PipeletForm { step, name: name.clone(), description: description.description.clone(), fields, secrets })
    });
    Ok(Json(forms.collect()))
}
