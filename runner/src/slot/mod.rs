//! Serves one issuer slot for as long as its pod lives.

mod metrics;

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
};

use axum::{Json, Router, extract::State, http::header::CONTENT_TYPE, routing::get};
use sluice_issuer::Control;
use sluice_model::messages::{STATUS_PORT, SlotSpec};
use tokio::net::TcpListener;

use crate::{
    Error, GiveUp, Supervisor,
    messages::{read_spec, shorten, write_report},
    stop::Stop,
};

/// Runs the slot until it is drained or stopped, and again after each error.
pub async fn run_slot(spec: Option<&Path>, report: &Path, listen: Option<SocketAddr>) -> Result<(), Error> {
    let control = Control { stop: Stop::listen()?.asked, ..Control::default() };
    let spec: SlotSpec = read_spec(spec, "SLUICE_SLOT")?;
    let slot = Supervisor::new(spec.clone(), control, GiveUp::Never);

    let everywhere = [(Ipv6Addr::UNSPECIFIED, STATUS_PORT).into(), (Ipv4Addr::UNSPECIFIED, STATUS_PORT).into()];
    let addresses = listen.map_or_else(|| everywhere.to_vec(), |address| vec![address]);
    let listener = TcpListener::bind(&addresses[..]).await.map_err(Error::during("cannot serve the slot's status"))?;
    tokio::spawn(axum::serve(listener, routes(&spec.name, slot.clone())).into_future());

    if let Err(problem) = slot.run().await {
        tracing::error!("{problem}");
    }
    write_report(report, slot.status(), |status| {
        status.job_stats.pop_last().is_some() || shorten(&mut status.waiting) || shorten(&mut status.stalled)
    })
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
