//! `sluice check-storage`: tries what the guarantee needs of a store, and says what it lacks.

use std::io::{self, Write};

use sluice_model::Storage;
use sluice_store::{Role, Verdict, records_folder};
use sluice_terminal::{Table, Usage, printable};

#[derive(clap::Args)]
pub struct Args {
    /// s3://BUCKET/PREFIX, or a folder
    url: String,
    /// The address of an S3-compatible store
    #[arg(long, value_name = "URL", env = "SLUICE_ENDPOINT")]
    endpoint: Option<String>,
    /// The bucket's region [default: $AWS_REGION, or the profile's]
    #[arg(long)]
    region: Option<String>,
    /// Try only what an output.storage needs. Give the URL with its output.folder
    #[arg(long)]
    as_output: bool,
}

pub async fn run(Args { url, endpoint, region, as_output }: Args) -> anyhow::Result<()> {
    let storage = Storage { endpoint: endpoint.filter(|_| url.contains("://")), url, region, secret_ref: None };
    storage.validate().map_err(|invalid| Usage(invalid.to_string()))?;
    let store = sluice_store::open(&storage, "").await?;
    let (folder, role, purpose) = match as_output {
        true => (String::new(), Role::Output, "output.storage"),
        false => (records_folder(""), Role::State, "storage"),
    };
    let report = store.check(&folder, role).await?;

    let (mut table, mut out) = (Table::new(["NEED", "RESULT", "CAUSE"]), io::stdout());
    for finding in &report.findings {
        let (result, cause) = match &finding.verdict {
            Verdict::Met => ("met", ""),
            Verdict::Lacking(cause) => ("lacking", cause.as_str()),
            Verdict::Untried(cause) => ("untried", cause.as_str()),
        };
        table.row([finding.need.to_string().into(), result.into(), printable(cause).into()]);
    }
    if !report.findings.is_empty() {
        write!(out, "{table}")?;
    }
    report.require()?;
    match report.findings.iter().all(|finding| finding.verdict == Verdict::Met) {
        true => writeln!(out, "{} can serve as {purpose}.", report.url)?,
        false => {
            writeln!(out, "{} takes uploads, but these keys cannot show that it serves as {purpose}.", report.url)?
        }
    }
    if !store.completes_atomically() {
        writeln!(out, "A crash there can leave a batch in doubt; output.whenInDoubt says what happens then.")?;
    }
    Ok(())
}
