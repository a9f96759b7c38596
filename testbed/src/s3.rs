//! A real S3 server with one empty bucket.

use std::{
    fs,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::{NamedTempFile, tempdir};

use crate::{
    Port, run,
    server::{LOOPBACK, Server},
    tool, try_run, wait_until,
};

/// MinIO, SeaweedFS or Garage on loopback. It is killed, and its data deleted, when this is dropped.
pub struct S3 {
    server: Server,
    curl: PathBuf,
    port: Port,
    weed: Option<WeedPorts>,
}

/// The ports of SeaweedFS besides S3's own, in the order of [`Self::FLAGS`].
struct WeedPorts([Port; 7]);

impl WeedPorts {
    const FLAGS: [&str; 7] = [
        "-master.port",
        "-volume.port",
        "-filer.port",
        "-master.port.grpc",
        "-volume.port.grpc",
        "-filer.port.grpc",
        "-s3.port.grpc",
    ];

    /// A write before the master knows its volume server would wait for 13 seconds.
    fn has_volumes(&self, curl: &Path) -> bool {
        let [master, volume, ..] = &self.0;
        let status = format!("http://{}/dir/status", master.address);
        let status = try_run(Command::new(curl).args(["-sS", "--noproxy", "*", "--max-time", "2", &status]));
        status.is_ok_and(|status| status.contains(&volume.address.to_string()))
    }
}

impl Drop for WeedPorts {
    /// No flag moves these sockets.
    fn drop(&mut self) {
        for (part, port) in ["master", "volume", "filer", "s3"].iter().zip(&self.0[3..]) {
            let _ = fs::remove_file(format!("/tmp/seaweedfs-{part}-grpc-{}.sock", port.address.port()));
        }
    }
}

impl S3 {
    pub const BUCKET: &str = "test-bucket";
    pub const REGION: &str = "us-east-1";
    /// Every server has the same keys, in the only shape that Garage accepts.
    pub const ACCESS_KEY: &str = "GK0123456789abcdef01234567";
    pub const SECRET_KEY: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

    /// A store that enforces conditional writes.
    pub fn minio() -> Option<Self> {
        Self::minio_on(LOOPBACK)
    }

    /// MinIO on another of this machine's addresses, such as one that pods can reach.
    pub fn minio_on(host: IpAddr) -> Option<Self> {
        let port = Port::reserve_on(host);
        let mut command = Command::new(tool("minio")?);
        command.args(["server", "--quiet", "--certs-dir", "certs", "--address", &port.address.to_string(), "data"]);
        command.envs([("MINIO_ROOT_USER", Self::ACCESS_KEY), ("MINIO_ROOT_PASSWORD", Self::SECRET_KEY)]);
        command.envs(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"].map(|name| (name, "off")));
        Self::start(command, port, None)
    }

    /// A store that enforces conditional writes, and says of any upload that it exists.
    pub fn seaweedfs() -> Option<Self> {
        let (port, ports) = (Port::reserve(), WeedPorts(std::array::from_fn(|_| Port::reserve())));
        let mut command = Command::new(tool("weed")?);
        command.args(["server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false", "-master.peers=none"]);
        command.args(["-master.electionTimeout=200ms", "-master.heartbeatInterval=50ms"]);
        command.args(["-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=100MiB"]);
        command.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-s3", "-s3.port.iceberg=0"]);
        let flags = WeedPorts::FLAGS.into_iter().zip(&ports.0).chain([("-s3.port", &port)]);
        command.args(flags.map(|(flag, port)| format!("{flag}={}", port.address.port())));
        command.envs([("AWS_ACCESS_KEY_ID", Self::ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", Self::SECRET_KEY)]);
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        Self::start(command, port, Some(ports))
    }

    fn start(command: Command, port: Port, weed: Option<WeedPorts>) -> Option<Self> {
        let server = Server::new(command, tempdir().expect("a folder"));
        let mut s3 = Self { server, curl: tool("curl")?, port, weed };
        s3.restart();
        s3.create_bucket(Self::BUCKET);
        Some(s3)
    }

    /// A store that silently ignores conditional writes.
    pub fn garage() -> Option<Self> {
        let (program, curl) = (tool("garage")?, tool("curl")?);
        let (port, rpc, folder) = (Port::reserve(), Port::reserve(), tempdir().expect("a folder"));
        let config = folder.path().join("garage.toml");
        let settings = format!(
            "metadata_dir = '{0}/meta'\ndata_dir = '{0}/data'\nreplication_factor = 1\n\
             rpc_bind_addr = '{1}'\nrpc_public_addr = '{1}'\nrpc_secret = '{2}'\n\
             [s3_api]\ns3_region = '{3}'\napi_bind_addr = '{4}'\n",
            folder.path().display(),
            rpc.address,
            Self::SECRET_KEY,
            Self::REGION,
            port.address,
        );
        fs::write(&config, settings).expect("Garage's settings");
        let garage = |args: &[&str]| {
            let mut command = Command::new(&program);
            command.arg("-c").arg(&config).args(args);
            command
        };
        let mut server = Server::new(garage(&["server"]), folder);
        server.start(|_| try_run(&mut garage(&["status"])).is_ok());
        let node = run(&mut garage(&["node", "id", "-q"]));
        run(&mut garage(&["layout", "assign", "-z", "test", "-c", "1G", &node[..16]]));
        run(&mut garage(&["layout", "apply", "--version", "1"]));
        run(&mut garage(&["key", "import", "--yes", Self::ACCESS_KEY, Self::SECRET_KEY]));
        run(&mut garage(&["key", "allow", "--create-bucket", Self::ACCESS_KEY]));
        let s3 = Self { server, curl, port, weed: None };
        s3.create_bucket(Self::BUCKET);
        Some(s3)
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    /// For `storage.endpoint`.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address())
    }

    /// For `storage.url`: a prefix in the bucket.
    pub fn url(&self, prefix: &str) -> String {
        format!("s3://{}/{prefix}", Self::BUCKET)
    }

    /// The variables with which an AWS SDK reaches this server and nothing else.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", self.endpoint()),
            ("AWS_REGION", Self::REGION.into()),
            ("AWS_ACCESS_KEY_ID", Self::ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET_KEY.into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ]
    }

    pub fn create_bucket(&self, name: &str) {
        wait_until("a new bucket", || try_run(self.request("PUT", name).arg("--fail")).is_ok());
    }

    /// A signed `curl` for `BUCKET/KEY`, to which a test may add a body or headers.
    pub fn request(&self, method: &str, path: &str) -> Command {
        let mut curl = Command::new(&self.curl);
        curl.args(["-sS", "--noproxy", "*", "-X", method, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        curl.args(["--aws-sigv4", &format!("aws:amz:{}:s3", Self::REGION)]);
        curl.args(["--user", &format!("{}:{}", Self::ACCESS_KEY, Self::SECRET_KEY)]);
        curl.arg(format!("{}/{path}", self.endpoint()));
        curl
    }

    /// Writes an object in the bucket. Here and below, a key has no character that a URL would have to escape.
    pub fn put(&self, key: &str, content: &[u8]) {
        let file = NamedTempFile::new().expect("a temporary file");
        fs::write(&file, content).expect("a temporary file");
        run(self.request("PUT", &format!("{}/{key}", Self::BUCKET)).args(["--fail", "-T"]).arg(file.path()));
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        let file = NamedTempFile::new().expect("a temporary file");
        run(self.request("GET", &format!("{}/{key}", Self::BUCKET)).args(["--fail", "-o"]).arg(file.path()));
        fs::read(file).expect("a temporary file")
    }

    /// The keys that start with `prefix`, of which there may be up to 1,000.
    pub fn list(&self, prefix: &str) -> Vec<String> {
        let query = format!("{}?list-type=2&prefix={}", Self::BUCKET, prefix.replace('/', "%2F"));
        let listing = run(self.request("GET", &query).arg("--fail"));
        assert!(listing.contains("<IsTruncated>false"), "too many keys start with {prefix}");
        listing.split("<Key>").filter_map(|rest| Some(rest.split_once("</Key>")?.0.to_owned())).collect()
    }

    /// Ends the server with SIGKILL, and keeps its data and its port.
    pub fn kill(&mut self) {
        self.server.kill();
    }

    /// Starts the server again, killing it first if it runs.
    pub fn restart(&mut self) {
        let mut list_buckets = self.request("GET", "");
        list_buckets.arg("--fail");
        let has_volumes = || self.weed.as_ref().is_none_or(|weed| weed.has_volumes(&self.curl));
        self.server.start(|_| try_run(&mut list_buckets).is_ok() && has_volumes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn minio_keeps_an_object_across_a_restart() {
        let Some(mut s3) = S3::minio() else { return };
        s3.put("a/b", b"kept");
        s3.kill();
        assert!(try_run(&mut s3.request("GET", "test-bucket/a")).is_err());
        s3.restart();
        assert_eq!(s3.list("a/"), ["a/b"]);
        assert_eq!(s3.get("a/b"), b"kept");
    }

    #[test]
    fn garage_ignores_a_condition() {
        let Some(s3) = S3::garage() else { return };
        for text in ["first", "second"] {
            run(s3.request("PUT", "test-bucket/a").args(["--fail", "-H", "If-None-Match: *", "-d", text]));
        }
        assert_eq!(run(&mut s3.request("GET", "test-bucket/a")), "second");
    }
}
