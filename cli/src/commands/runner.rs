//! `sluice runner`: what pods and local jobs run. Drivers call it; people do not.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy this program to DIR/sluice
    Install { dir: PathBuf },
    /// Supervise the job in SLUICE_JOB
    Job(Messages),
    /// Serve the issuer slot in SLUICE_SLOT
    Slot {
        #[command(flatten)]
        messages: Messages,
        /// Serve status and metrics here, not on the status port of every address
        #[arg(long)]
        listen: Option<SocketAddr>,
    },
    /// Send the notification in SLUICE_NOTIFY
    Notify(Messages),
    /// The process of an issuer task, which `job` starts
    IssuerTask { spec: PathBuf, progress: PathBuf },
}

#[derive(clap::Args)]
pub struct Messages {
    /// Read the spec from this file, not from the variable
    #[arg(long)]
    spec: Option<PathBuf>,
    /// Where to write how it ended
    #[arg(long, default_value = "/dev/termination-log")]
    report: PathBuf,
    /// Refuse to run unless this program has the same version
    #[arg(long, value_name = "VERSION")]
    operator_version: Option<String>,
}

impl Messages {
    fn check_version(&self) -> anyhow::Result<()> {
        let own = env!("CARGO_PKG_VERSION");
        let Some(wanted) = self.operator_version.as_ref().filter(|wanted| *wanted != own) else { return Ok(()) };
        let message = format!(
            "the image has sluice {own}, and sluice.dev/runner-in-image says {wanted}; correct that annotation, or drop it"
        );
        // From there it reaches status.
        std::fs::write(&self.report, &message)?;
        anyhow::bail!(message)
    }
}

pub async fn run(command: Command) -> anyhow::Result<ExitCode> {
    if let Command::Job(messages) | Command::Slot { messages, .. } | Command::Notify(messages) = &command {
        messages.check_version()?;
    }
    match command {
        Command::Install { dir } => sluice_runner::install(&dir)?,
        Command::Job(Messages { spec, report, .. }) => {
            if !sluice_runner::run_job(spec.as_deref(), &report).await? {
                return Ok(ExitCode::FAILURE);
            }
        }
        Command::Slot { messages: Messages { spec, report, .. }, listen } => {
            return Ok(sluice_runner::run_slot(spec.as_deref(), &report, listen).await?);
        }
        Command::Notify(Messages { spec, report, .. }) => sluice_runner::run_notify(spec.as_deref(), &report).await?,
        Command::IssuerTask { spec, progress } => sluice_runner::run_issuer_task(&spec, &progress).await?,
    }
    Ok(ExitCode::SUCCESS)
}
