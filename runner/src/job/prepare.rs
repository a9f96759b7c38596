//! What a job needs before its program starts: its working folder, its input, and the folders of `persist`.

use std::path::Path;

use sluice_model::{
    messages::{JobSpec, Report, Work},
    task_input::Source,
};

use super::{
    files::Files,
    input::{self, Share},
    log::Log,
    persist::Persist,
    recorder::explain,
};
use crate::Error;

#[derive(Debug, Default)]
pub(super) struct Prepared {
    share: Option<Share>,
    /// The key of the archive that was unpacked.
    restored: Option<String>,
}

/// `argsFromInput` changes the spec, and so this comes before the job's first record.
pub(super) async fn prepare(spec: &mut JobSpec, files: &Files, log: &Log) -> Result<Prepared, Error> {
    if let Some(folder) = spec.working_dir.as_ref().filter(|folder| !Path::new(folder).is_dir()) {
        let here = std::env::current_dir().unwrap_or_default();
        return Err(Error(format!("workingDir: there is no folder {folder:?} in {}; correct it", here.display())));
    }
    let mut prepared = Prepared::default();
    if spec.input.is_none() && spec.persist.is_empty() {
        return Ok(prepared);
    }
    let store = sluice_store::open(&spec.storage, "").await.map_err(explain)?;
    if let Some(input) = &spec.input {
        prepared.share = Some(input::fetch(spec, input, &store, files, log).await?);
    }
    if let Work::Spider(spider) = &mut spec.work {
        spider.start_url.iter().try_for_each(|expression| input::write_start_urls(expression, files))?;
        if spider.args_from_input {
            spec.identity = input::take_arguments(spider, files)?;
        }
    }
    if let Some(persist) = Persist::of(spec, &store, files) {
        prepared.restored = persist.restore().await?;
        log.note(match prepared.restored {
            Some(_) => "persist: the job starts with what an earlier run saved",
            None => "persist: no run that succeeded has saved anything for this job",
        });
    }
    Ok(prepared)
}

impl Prepared {
    /// Adds what was wrong with the input to the report of a job that succeeded.
    pub fn note_input(&self, spec: &JobSpec, files: &Files, mut report: Report) -> Report {
        let Some(share) = self.share.as_ref().filter(|_| spec.is_success(&report)) else { return report };
        let bad_urls = files.progress().unwrap_or_default().bad_start_urls;
        let bad_urls =
            bad_urls.map(|bad| format!("{} of {} start URLs are bad, such as {}", bad.count, share.items, bad.first));
        for (warning, what) in [(share.bad_rows_warning(), "rows in its input"), (bad_urls, "start URLs")] {
            report.incomplete = report.incomplete.or(warning.as_ref().map(|_| format!("had bad {what}")));
            report.warnings.extend(warning);
        }
        if let Some(Source::Path { path, .. }) = spec.input.as_ref().map(|input| &input.source)
            && (share.total, spec.part) == (0, 0)
        {
            report.warnings.push(format!("its input, {path}, has no items"));
            // A failed export leaves such a file.
            report.incomplete = Some("had an empty input".to_owned());
        }
        report
    }

    /// A failure to save costs the next run some fetching, and this one nothing, so it is a warning.
    pub async fn save(&self, spec: &JobSpec, files: &Files) -> Option<String> {
        if spec.persist.is_empty() {
            return None;
        }
        let save = async {
            let store = sluice_store::open(&spec.storage, "").await.map_err(explain)?;
            let Some(persist) = Persist::of(spec, &store, files) else { return Ok(()) };
            persist.save(self.restored.as_deref()).await
        };
        save.await
            .err()
            .map(|error: Error| format!("persist was not saved, so the next run starts as this one did: {error}"))
    }
}
