//! Serves one issuer slot for as long as its pod lives.

mod metrics;
mod secrets;

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
    process::ExitCode,
};

use axum::{Json, Router, extract::State, http::header::CONTENT_TYPE, routing::get};
use sluice_issuer::{Control, Patience};
use sluice_model::messages::{SECRETS_CHANGED_EXIT, SECRETS_FOLDER, STATUS_PORT, SlotSpec};
use tokio::net::TcpListener;

use self::secrets::Secrets;
use crate::{
    Error, GiveUp, Supervisor, memory_guard,
    messages::{read_spec, shorten, write_report},
    stop::Stop,
};

/// Runs the slot until it is drained or stopped, or a Secret changes, and again after each error.
pub async fn run_slot(spec: Option<&Path>, report: &Path, listen: Option<SocketAddr>) -> Result<ExitCode, Error> {
    let secrets = Secrets::read(Path::new(SECRETS_FOLDER));
    memory_guard::start();
    let control = Control { stop: Stop::listen()?.asked, patience: Patience::Endless, ..Control::default() };
    let spec: SlotSpec = read_spec(spec, "SLUICE_SLOT")?;
    let stop = control.stop.clone();
    let slot = Supervisor::new(spec.clone(), control, GiveUp::Never);

    let everywhere = [(Ipv6Addr::UNSPECIFIED, STATUS_PORT).into(), (Ipv4Addr::UNSPECIFIED, STATUS_PORT).into()];
    let addresses = listen.map_or_else(|| everywhere.to_vec(), |address| vec![address]);
    let listener = TcpListener::bind(&addresses[..]).await.map_err(Error::during("cannot serve the slot's status"))?;
    tokio::spawn(axum::serve(listener, routes(&spec.name, slot.clone())).into_future());

    let stop_on_change = async {
        secrets.until_changed().await;
        tracing::info!("a Secret has changed, so the slot stops, to start again in a new pod");
        stop.cancel();
        std::future::pending().await
    };
    if let Err(problem) = tokio::select! { ended = slot.run() => ended, never = stop_on_change => never } {
        tracing::error!("{problem}");
    }
    write_report(report, slot.status(), |status| {
        status.job_stats.pop_last().is_some() || shorten(&mut status.waiting) || shorten(&mut status.stalled)
    })?;
    Ok(if secrets.have_changed() && !slot.status().drained { SECRETS_CHANGED_EXIT.into() } else { ExitCode::SUCCESS })
}

fn routes(issuer: &str, slot: Supervisor) -> Router {
    let issuer = issuer.to_owned();
    let metrics = async move |State(slot): State<Supervisor>| {
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(&issuer, &slot.status()))
    };
    Router::new()
        .route("/status", get(async |State(slot): State<Supervisor>| Json(slot.status())))
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .with_state(slot)
}
