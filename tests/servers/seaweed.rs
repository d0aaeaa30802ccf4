//! SeaweedFS: a real S3 server, which checks signatures.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use tempfile::TempDir;

use super::{Process, agent, free_ports};

pub const BUCKET: &str = "kernels";
/// Made-up access keys and their secrets.
pub const WRITER: [&str; 2] = ["writer-id", "writer/secret+1"];
pub const READER: [&str; 2] = ["reader-id", "reader/secret+2"];

const MINUTE: Duration = Duration::from_secs(60);

pub struct Seaweed {
    _process: Process,
    bucket: Bucket,
    pub endpoint: String,
    _folder: TempDir,
}

impl Seaweed {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let identity = |[id, secret]: [&str; 2], actions: &[&str]| {
            let credentials = serde_json::json!([{"accessKey": id, "secretKey": secret}]);
            serde_json::json!({"name": id, "credentials": credentials, "actions": actions})
        };
        let identities = [
            identity(WRITER, &["Admin", "Read", "Write", "List"]),
            identity(READER, &["Read", "List"]),
        ];
        let config = serde_json::json!({ "identities": identities });
        fs::write(path("s3.json"), config.to_string()).unwrap();

        let mut command = Command::new(format!("{}/bin/weed", fetch()));
        command.current_dir(&folder).args([
            "-logtostderr",
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=32",
            "-volume.minFreeSpace=10MiB",
            "-filer.localSocket=filer.sock",
            "-s3",
            "-s3.config=s3.json",
            "-s3.localSocket=s3.sock",
            "-s3.port.iceberg=0",
        ]);
        let ports: [u16; 8] = free_ports();
        for (service, ports) in ["s3", "master", "volume", "filer"]
            .iter()
            .zip(ports.chunks(2))
        {
            command.arg(format!("-{service}.port={}", ports[0]));
            command.arg(format!("-{service}.port.grpc={}", ports[1]));
        }
        command.stderr(File::create(path("log")).unwrap());
        let mut process = Process::start(&mut command, "scripts/fetch seaweedfs installs it");

        let endpoint = format!("http://127.0.0.1:{}", ports[0]);
        let [bucket, other] = [BUCKET, "other"].map(|name| {
            Bucket::new(endpoint.parse().unwrap(), UrlStyle::Path, name, "us-east-1").unwrap()
        });
        let takes_a_write = |bucket: &Bucket| {
            let _ = agent()
                .put(bucket.create_bucket(&writer()).sign(MINUTE).as_str())
                .send_empty();
            put(bucket, "ready", b"ready")
        };
        // A new server takes one write, and then stalls for some seconds. A second bucket needs
        // a new volume, which it gets only after that.
        let is_ready = process.wait_until(|| takes_a_write(&bucket) && takes_a_write(&other));
        assert!(is_ready, "{}", fs::read_to_string(path("log")).unwrap());
        Self {
            _process: process,
            bucket,
            endpoint,
            _folder: folder,
        }
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        let url = self.bucket.get_object(Some(&writer()), path).sign(MINUTE);
        let mut answer = agent().get(url.as_str()).call().unwrap();
        assert_eq!(answer.status(), 200, "{path}");
        answer.body_mut().read_to_vec().unwrap()
    }

    pub fn put(&self, path: &str, bytes: &[u8]) {
        assert!(put(&self.bucket, path, bytes), "{path}");
    }
}

fn writer() -> Credentials {
    Credentials::new(WRITER[0], WRITER[1])
}

fn put(bucket: &Bucket, path: &str, bytes: &[u8]) -> bool {
    let url = bucket.put_object(Some(&writer()), path).sign(MINUTE);
    let answer = agent().put(url.as_str()).send(bytes);
    answer.is_ok_and(|answer| answer.status() == 200)
}

fn fetch() -> String {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/fetch");
    let output = Command::new(script).arg("seaweedfs").output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
