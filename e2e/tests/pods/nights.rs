//! A CronWorkflow through good nights and bad ones, on a site that changes.

use std::{
    future::pending,
    net::TcpListener,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    response::Html,
    routing::{get, post},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sluice_crds::v1alpha1::{WorkflowPhase, WorkflowStatus};
use sluice_e2e::{name_of, run, try_run, wait_for, wait_within};

use crate::stage::{LONG, Stage, host};

const PRICES: &str = "
apiVersion: sluice.dev/v1alpha1
kind: CronWorkflow
metadata: {name: prices}
spec:
  schedule: '0 0 1 1 *'
  workflowSpec:
    image: localhost/crawler:test
    env: [{name: HOME, value: /tmp}, {name: SITE, value: 'ADDRESS'}, {name: SLUICE_STOP_GRACE, value: 1s}]
    notify: [{url: 'ADDRESS/events'}]
    tasks:
      - name: crawl
        pod: {spec: {containers: [{name: main, workingDir: /srv/crawler}]}}
        spider: {name: shop}
        checks: {maxDrop: 20%, coverage: {price: 95%}}
        stallTimeout: 20s
        retries: 0
        next: [deliver]
      - name: deliver
        checks: {maxDrop: 20%, coverage: {name: 95%}}
        issuer:
          input: {jobs: {target: 'spider:shop'}}
          itemId: sku
          output: {folder: 'out/{{ run.date }}', format: jl, fileSize: 15, stamp: [], manifest: _manifest.json}
";

#[derive(Clone, Copy)]
enum Site {
    /// This many products, at this price.
    Good(u32, u32),
    WithoutPrices,
    WithoutNames,
    Forbidden,
    Hung,
}

/// The shop, and the receiver of notifications.
struct Server {
    site: Mutex<Site>,
    events: Mutex<Vec<Value>>,
}

async fn products(State(server): State<Arc<Server>>) -> Result<Html<String>, StatusCode> {
    let site = *server.site.lock().unwrap();
    let (count, name, price) = match site {
        Site::Good(count, price) => (count, "Lamp", price.to_string()),
        Site::WithoutPrices => (40, "Lamp", String::new()),
        Site::WithoutNames => (40, "", "99".to_owned()),
        Site::Forbidden => return Err(StatusCode::FORBIDDEN),
        Site::Hung => pending().await,
    };
    Ok(Html((0..count).map(|sku| format!("<li id='{sku}'><b>{name}</b><i>{price}</i></li>")).collect()))
}

struct Nights {
    stage: Stage,
    server: Arc<Server>,
    _runtime: tokio::runtime::Runtime,
}

impl Nights {
    fn new() -> Option<Self> {
        let stage = Stage::new("nights")?;
        let server = Arc::new(Server { site: Site::Good(40, 1).into(), events: Mutex::default() });
        let receive = async |State(server): State<Arc<Server>>, Json(event)| server.events.lock().unwrap().push(event);
        let routes = Router::new().route("/products", get(products)).route("/events", post(receive));
        let routes = routes.with_state(Arc::clone(&server));
        let (listener, runtime) = (TcpListener::bind((host(), 0)).unwrap(), tokio::runtime::Runtime::new().unwrap());
        stage.apply(&PRICES.replace("ADDRESS", &format!("http://{}", listener.local_addr().unwrap())));
        listener.set_nonblocking(true).unwrap();
        runtime.spawn(async move { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await });
        Some(Self { stage, server, _runtime: runtime })
    }

    fn sluice(&self, args: &[&str]) -> String {
        run(&mut self.stage.sluice_command(args))
    }

    /// Runs the night of this day in January 2100 to its end, and gives its Workflow's name.
    fn night(&self, day: u32, site: Site) -> (String, WorkflowStatus) {
        *self.server.site.lock().unwrap() = site;
        let name =
            self.sluice(&["submit", "--from", "scwf/prices", "--at", &format!("2100-01-{day:02}"), "-o", "name"]);
        let name = name.trim().trim_start_matches("swf/").to_owned();
        let status = self.stage.wait_for_end(&name);
        (name, status)
    }

    /// The event that comes next must be this one. One event may be sent twice.
    #[track_caller]
    fn expect_event(&self, number: usize, kind: &str, words: &str) {
        let event = wait_within(LONG, &format!("event {number}, {kind}"), || {
            let (mut events, mut ids) = (self.server.events.lock().unwrap().clone(), std::collections::HashSet::new());
            events.retain(|event| ids.insert(event["id"].to_string()));
            events.get(number - 1).cloned()
        });
        assert!(event["event"] == kind && event["tasks"].to_string().contains(words), "{event}");
    }

    /// The night's folder must hold the manifest and its files alone, with each product once at this price.
    #[track_caller]
    fn expect_delivery(&self, date: &str, sequence: u32, products: usize, price: &str) {
        let (s3, folder) = (&self.stage.s3, self.stage.key(&format!("out/{date}/")));
        let manifest: Value = serde_json::from_slice(&s3.get(&format!("{folder}_manifest.json"))).unwrap();
        assert_eq!((&manifest["sequence"], &manifest["items"]), (&json!(sequence), &json!(products)));
        let (files, mut items) = (manifest["files"].as_array().unwrap(), Vec::<Value>::new());
        assert_eq!(s3.list(&folder).len(), files.len() + 1);
        for file in files {
            let bytes = s3.get(&format!("{folder}{}", file["name"].as_str().unwrap()));
            let sha256: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
            let lines: Vec<Value> =
                serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect();
            assert_eq!(
                json!([file["bytes"], file["items"], file["sha256"]]),
                json!([bytes.len(), lines.len(), sha256])
            );
            items.extend(lines);
        }
        let wanted = (0..products).map(|sku| json!({"sku": sku.to_string(), "name": "Lamp", "price": price}));
        assert_eq!(items, wanted.collect::<Vec<_>>());
    }
}

#[test]
fn only_good_nights_are_delivered_and_someone_is_told_of_each_bad_one() {
    let Some(nights) = Nights::new() else { return };
    let stage = &nights.stage;

    // The schedule's last tick is then one that it has missed.
    stage.patch("scwf", "prices/status", &json!({"status": {"lastScheduleTime": "2000-01-01T00:00:00Z"}}));
    let first = wait_for("the tick's run", || stage.list("swf", "").pop());
    let good = stage.wait_for_end(name_of(&first));
    assert_eq!(good.phase, WorkflowPhase::Succeeded, "{}", good.message);
    let tick = good.run_time.unwrap().to_string();
    assert!(tick.ends_with("-01-01T00:00:00Z"), "{tick}");
    nights.expect_delivery(&tick[..10], 1, 40, "1");
    stage.wait_for_object("scwf", "prices", "a success", |cron| cron["status"]["lastSuccess"]["time"] == tick);

    for (day, site, words) in [
        (2, Site::WithoutPrices, "price is in 0 of 40 items (0%), and needs 95%"),
        (3, Site::Forbidden, "no good response (1 with status 403)"),
        (4, Site::Hung, "cancelled (stalled)"),
    ] {
        let (_, status) = nights.night(day, site);
        assert!(status.phase == WorkflowPhase::Failed && status.message.contains(words), "{}", status.message);
        assert_eq!(status.last_success.unwrap().flow_id, good.flow_id);
        nights.expect_event(day as usize - 1, "failed", words);
    }

    // The crawl passes its own checks, so only a new pass can take the place of its items.
    let (name, _) = nights.night(5, Site::WithoutNames);
    nights.expect_event(4, "failed", "name is in 0 of 40 items");
    assert_eq!(stage.s3.list(&stage.key("out/2100")), [""; 0]);
    *nights.server.site.lock().unwrap() = Site::Good(40, 5);
    nights.sluice(&["retry", &name, "--from-task", "crawl", "--watch"]);
    nights.expect_delivery("2100-01-05", 2, 40, "5");
    nights.expect_event(5, "recovered", "");
    let again = try_run(&mut stage.sluice_command(&["retry", &name, "--from-task", "crawl"]));
    assert!(again.unwrap_err().contains("has published"));

    let (name, _) = nights.night(6, Site::Good(20, 6));
    nights.expect_event(6, "failed", "50% fewer than the baseline of 40");
    *nights.server.site.lock().unwrap() = Site::Forbidden;
    nights.sluice(&["accept", &name, "crawl", "--watch"]);
    nights.expect_delivery("2100-01-06", 3, 20, "6");
    nights.expect_event(7, "recovered", "");

    let delivered = stage.s3.list(&stage.key("out/2100"));
    assert!(delivered.iter().all(|key| key.contains("-01-05/") || key.contains("-01-06/")), "{delivered:?}");
    let history: Vec<Value> =
        serde_json::from_str(&nights.sluice(&["history", "prices", "crawl", "-o", "json"])).unwrap();
    let outcomes: Vec<_> = history.iter().map(|row| &row["outcome"]).collect();
    assert_eq!(outcomes, ["finished", "check_failed", "check_failed", "cancelled (stalled)", "finished", "finished"]);
}
