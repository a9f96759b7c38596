//! Serves one issuer slot for as long as its pod lives.

mod metrics;

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
    pin::pin,
    time::Duration,
};

use axum::{Json, Router, extract::State, http::header::CONTENT_TYPE, routing::get};
use sluice_issuer::{Control, Ending, Error as Problem};
use sluice_model::{
    SlotStatus,
    messages::{STATUS_PORT, SlotSpec},
};
use tokio::{net::TcpListener, sync::watch, time::sleep};

use crate::{
    Error,
    messages::{read_spec, shorten, write_report},
    stop::Stop,
};

const MIN_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// A run that has lasted this long is taken to be past the last one's problem.
const RECOVERY: Duration = Duration::from_secs(20);

#[derive(Clone)]
struct Slot {
    name: String,
    control: Control,
    /// Why the last run ended. It is kept apart from the status, so that it does not flicker as each new run starts.
    problem: watch::Sender<Option<Problem>>,
}

/// Runs the slot until it is drained or stopped, and again after each error.
pub async fn run_slot(spec: Option<&Path>, report: &Path, listen: Option<SocketAddr>) -> Result<(), Error> {
    let control = Control { stop: Stop::listen()?.asked, ..Control::default() };
    let spec: SlotSpec = read_spec(spec, "SLUICE_SLOT")?;
    let slot = Slot { name: spec.slot_name().to_owned(), control, problem: watch::Sender::default() };

    let everywhere = [(Ipv6Addr::UNSPECIFIED, STATUS_PORT).into(), (Ipv4Addr::UNSPECIFIED, STATUS_PORT).into()];
    let addresses = listen.map_or_else(|| everywhere.to_vec(), |address| vec![address]);
    let listener = TcpListener::bind(&addresses[..]).await.map_err(Error::during("cannot serve the slot's status"))?;
    tokio::spawn(axum::serve(listener, routes(&spec.name, slot.clone())).into_future());

    slot.serve(&spec).await;
    write_report(report, slot.status(), |status| {
        status.job_stats.pop_last().is_some() || shorten(&mut status.waiting) || shorten(&mut status.stalled)
    })
}

fn routes(issuer: &str, slot: Slot) -> Router {
    let issuer = issuer.to_owned();
    let metrics = async move |State(slot): State<Slot>| {
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(&issuer, &slot.status()))
    };
    Router::new()
        .route("/status", get(async |State(slot): State<Slot>| Json(slot.status())))
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .with_state(slot)
}

impl Slot {
    fn status(&self) -> SlotStatus {
        let mut status = SlotStatus { slot: self.name.clone(), ..self.control.status.borrow().clone() };
        match self.problem.borrow().clone() {
            Some(Problem::Stalled(message)) => status.stalled = Some(message),
            Some(Problem::Interrupted(message)) => status.waiting = status.waiting.or(Some(message)),
            None => {}
        }
        status
    }

    async fn serve(&self, spec: &SlotSpec) {
        let mut backoff = MIN_BACKOFF;
        loop {
            let problem = match self.run(spec).await {
                Ok(ending) => return self.control.status.send_modify(|status| status.drained = ending.drained),
                Err(problem) => problem,
            };
            let had_recovered = self.problem.send_replace(Some(problem.clone())).is_none();
            backoff = if had_recovered { MIN_BACKOFF } else { MAX_BACKOFF.min(backoff * 2) };
            tracing::error!("{problem}; trying again in {backoff:?}");
            if self.control.stop.run_until_cancelled(sleep(backoff)).await.is_none() {
                return;
            }
        }
    }

    async fn run(&self, spec: &SlotSpec) -> Result<Ending, Problem> {
        let mut status = self.control.status.subscribe();
        let started = jiff::Timestamp::now();
        let committed = async {
            drop(status.wait_for(|status| status.last_commit.as_ref().is_some_and(|time| time.0 > started)).await);
        };
        let mut run = pin!(sluice_issuer::run(spec.clone(), self.control.clone()));
        tokio::select! {
            result = &mut run => return result.inspect(|ending| if ending.drained { self.problem.send_replace(None); }),
            () = committed => {}
            () = sleep(RECOVERY) => {}
        }
        self.problem.send_replace(None);
        run.await
    }
}
