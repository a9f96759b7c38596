//! Sluice's own log, on standard error.

use std::io::{self, IsTerminal};

use clap::ValueEnum;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Logging")]
pub struct Args {
    /// How Sluice's own log lines are written
    #[arg(long, global = true, env = "SLUICE_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: Format,
    /// error, warn, info, debug or trace, or a filter such as info,kube=debug [default: info in a pod, else warn]
    #[arg(long, global = true, env = "SLUICE_LOG_LEVEL", value_name = "LEVEL", value_parser = parse_filter)]
    log_level: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

fn parse_filter(text: &str) -> Result<String, String> {
    EnvFilter::try_new(text).map(|_| text.to_owned()).map_err(|error| error.to_string())
}

impl Args {
    /// A service tells what it does. A command that a person typed logs only trouble, and what pipelets print.
    pub fn start(&self, is_service: bool) {
        let default = if is_service { "warn,sluice=info,pipelet=info" } else { "error,sluice=warn,pipelet=info" };
        let log = tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::new(self.log_level.as_deref().unwrap_or(default)))
            .with_writer(io::stderr)
            .log_internal_errors(false);
        match self.log_format {
            Format::Text => log.with_ansi(has_colour(&io::stderr())).with_target(false).init(),
            Format::Json => log.json().flatten_event(true).init(),
        }
    }
}

/// Colour is for a terminal whose user has not set `NO_COLOR`.
pub fn has_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
