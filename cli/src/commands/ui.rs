//! `sluice ui`: serves the dashboard on loopback.

use std::{
    io::{self, Write},
    net::Ipv4Addr,
};

use anyhow::Context;
use sluice_dashboard::Dashboard;
use tokio::net::TcpListener;

use crate::flags::LocationArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; 0 takes any that is free
    #[arg(long, default_value_t = 7584)]
    port: u16,
    /// Show every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    location: LocationArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let dashboard = Dashboard::open(args.location.open().await?, args.all_namespaces, args.location.flags()).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {}; choose another --port", args.port))?;
    writeln!(io::stdout(), "The dashboard of {} is at http://{}", dashboard.title(), listener.local_addr()?)?;
    Ok(dashboard.serve(listener).await?)
}
