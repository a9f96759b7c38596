//! SIGKILL for the store while it completes a batch, and every second time for Sluice too. `SLUICE_STORE_KILLS` sets
//! the number of kills.

use std::{
    fs::File,
    path::PathBuf,
    process::Stdio,
    sync::{Mutex, mpsc},
    thread::sleep,
    time::{Duration, Instant},
};

use sluice_testbed::{Gateway, S3, wait_for};

use super::{first_of_each, input, items_of, sorted_numbers};
use crate::harness::{Background, Ran, Sandbox};

/// An input gives six batches, in three lanes that are completed at once.
const SPEC: &str = "input: {files: {folder: in}}
dedupe: {loadDeliveredIdsDays: 7}
output: {folder: out, fileSize: 60, parallelOutputs: 3}";
const ITEMS: usize = 400;

/// The completions of one run through a gateway: when each is sent to the store, and how long each took.
struct Completions {
    gateway: Gateway,
    sent: mpsc::Receiver<()>,
    took: mpsc::Receiver<Duration>,
}

impl Completions {
    fn at(s3: &S3) -> Self {
        let ((tell_sent, sent), (tell_took, took)) = (mpsc::channel(), mpsc::channel());
        let tell = Mutex::new((tell_sent, tell_took));
        let gateway = Gateway::to(s3.address(), move |request| {
            request.completes().filter(|_| request.path.contains("/out/"))?;
            let (start, _) = (Instant::now(), tell.lock().unwrap().0.send(()));
            let reply = request.forward();
            _ = tell.lock().unwrap().1.send(start.elapsed());
            Some(reply)
        });
        Self { gateway, sent, took }
    }
}

struct ShownOnFailure(PathBuf);

impl Drop for ShownOnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", std::fs::read_to_string(&self.0).unwrap_or_default());
        }
    }
}

/// Takes batches away, as a customer's reader does, so that one which appears again is seen.
#[derive(Default)]
struct Reader {
    keys: Vec<String>,
    batches: Vec<Vec<u8>>,
}

impl Reader {
    fn take(&mut self, s3: &S3, round: usize) {
        for key in s3.list(&format!("{round}/out/")).into_iter().filter(|key| key.ends_with(".jl.gz")) {
            self.batches.push(s3.get(&key));
            sluice_testbed::run(s3.request("DELETE", &format!("{}/{key}", S3::BUCKET)).arg("--fail"));
            self.keys.push(key);
        }
    }

    /// The true answer about the batches in doubt.
    fn answer<'a>(&self, in_doubt: &'a str) -> Vec<&'a str> {
        let missed = in_doubt.lines().filter(|batch| !self.keys.iter().any(|key| key.ends_with(batch)));
        match missed.flat_map(|batch| ["--only", batch]).collect::<Vec<_>>() {
            only if only.is_empty() => vec!["--skip"],
            only => [vec!["--again"], only].concat(),
        }
    }
}

/// Gives each kill a fresh issuer, and checks its output.
fn kill_in_completions(mut s3: S3) {
    let kills = std::env::var("SLUICE_STORE_KILLS").map_or(2, |kills| kills.parse().expect("a number of kills"));
    let (sandbox, completions, env) = (Sandbox::with_issuer(SPEC), Completions::at(&s3), s3.env());
    let (mut rng, mut usual, mut stalls) = (fastrand::Rng::with_seed(1), Duration::ZERO, 0);
    // Round 0 has no kill. It shows how long a completion takes here.
    for round in 0..=kills {
        let (url, endpoint) = (s3.url(&round.to_string()), completions.gateway.endpoint());
        let command = |args: &[&str]| {
            let mut command = sandbox.command(args);
            command.args(["--storage", &url, "--endpoint", &endpoint]).envs(env.clone());
            command
        };
        let sluice = |args: &[&str]| Ran::from(command(args).output().unwrap());
        s3.put(&format!("{round}/in/1.jl.gz"), &input(0, ITEMS));
        completions.sent.try_iter().for_each(drop);
        let log = File::create(sandbox.path("log")).unwrap();
        let _log = ShownOnFailure(sandbox.path("log"));
        let mut run = Background::start(command(&["run", "issuer.yaml"]).stdout(Stdio::null()).stderr(log));
        let mut reader = Reader::default();
        if round > 0 {
            for _ in 0..rng.usize(1..=6) {
                wait_for("a completion", || completions.sent.recv_timeout(Duration::from_secs(1)).ok());
            }
            sleep(usual.mul_f64(rng.f64()));
            s3.kill();
            if round % 2 == 0 {
                run.0.kill().unwrap();
            }
            s3.restart();
            reader.take(&s3, round);
        }
        if run.wait() != Some(0) {
            let again = sluice(&["run", "issuer.yaml"]);
            if again.code != Some(0) {
                again.says("sluice publish shop --again");
                reader.take(&s3, round);
                let in_doubt = sluice(&["publish", "sis/shop", "--list"]).exits(0).stdout;
                sluice(&[vec!["publish", "sis/shop"], reader.answer(&in_doubt)].concat()).exits(0);
                sluice(&["run", "issuer.yaml"]).exits(0);
                stalls += 1;
            }
        }
        if round == 0 {
            usual = completions.took.try_iter().max().unwrap();
        }
        reader.take(&s3, round);
        let items = reader.batches.iter().flat_map(|batch| items_of(batch));
        assert_eq!(sorted_numbers(items), first_of_each(ITEMS), "kill {round}");
        assert!(s3.list(&format!("{round}/in/")).is_empty());
    }
    println!("{kills} kills, {} of them with Sluice: nothing lost or doubled, and {stalls} stalls cleared", kills / 2);
}

#[test]
fn kills_of_minio_lose_and_double_nothing() {
    S3::minio().into_iter().for_each(kill_in_completions);
}

#[test]
fn kills_of_seaweedfs_lose_and_double_nothing() {
    S3::seaweedfs().into_iter().for_each(kill_in_completions);
}
