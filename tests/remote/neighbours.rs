//! A process hits while its neighbour on the node is halfway through keeping a download.

use std::process::Command;

use crate::fake_driver::{Faulty, Signal, Start, wait_until};
use crate::fleet::{Fleet, compiling, let_an_hour_pass};
use crate::servers::nginx::Nginx;
use crate::support::{Finish, Lab, Runtime};

/// A node that reads a remote, on which the publisher has put the code for shape 8.
struct Scene {
    fleet: Fleet,
    nginx: Nginx,
    node: Lab,
}

impl Scene {
    fn new() -> Self {
        let (fleet, nginx) = (Fleet::new(Runtime::Pocl), Nginx::start());
        let node = fleet.node();
        let scene = Self { fleet, nginx, node };
        scene.publish(8);
        scene
    }

    /// The node has shape 8, and the remote has gained shape 16 since.
    fn with_a_look_due() -> Self {
        let scene = Self::new();
        scene.app(8).run();
        scene.publish(16);
        let_an_hour_pass(&scene.node);
        scene
    }

    fn publish(&self, shape: u32) {
        let app = self.fleet.publisher.app(&format!("1.cl --local {shape}"));
        self.fleet.writing(&self.nginx.url("dav"), app).run();
    }

    fn reading(&self, command: Command) -> Command {
        self.fleet.reading(&self.nginx.url("dav"), command)
    }

    fn app(&self, shape: u32) -> Command {
        self.reading(self.node.app(&format!("1.cl --local {shape}")))
    }

    /// Stops `downloader` the moment its entry is in place, and runs an app beside it.
    #[track_caller]
    fn assert_the_neighbour_asks_nothing(&self, mut downloader: Command, shape: u32) {
        let downloader = downloader.on_bad_disk(&self.node, "FAKE_STOP_AT_ENTRY", 1);
        let downloader = downloader.start();
        wait_until("the entry is in place", || downloader.is_stopped());
        self.nginx.take_requests();
        let (run, compiles) = compiling(&self.node, &mut self.app(shape));
        run.is("hit").because("the local cache").gives(1);
        assert_eq!((compiles, self.nginx.take_requests()), (0, vec![]));
        downloader.signal(Signal::CONT);
        downloader.succeed();
    }
}

#[test]
fn what_a_build_downloads_is_not_asked_for_again() {
    let scene = Scene::new();
    scene.assert_the_neighbour_asks_nothing(scene.app(8), 8);
}

#[test]
fn what_pull_downloads_is_not_asked_for_again() {
    let scene = Scene::new();
    scene.assert_the_neighbour_asks_nothing(scene.reading(scene.node.clstash("pull")), 8);
}

#[test]
fn what_a_look_downloads_is_not_asked_for_again() {
    let scene = Scene::with_a_look_due();
    scene.assert_the_neighbour_asks_nothing(scene.app(8), 16);
}

#[test]
fn code_that_a_full_disk_refused_is_taken_later() {
    let scene = Scene::with_a_look_due();
    // There is room for notes, but not for the entry.
    let mut app = scene.app(8);
    let run = app
        .on_bad_disk(&scene.node, "FAKE_LARGEST_WRITE", 1000)
        .run();
    assert!(run.warnings().concat().contains("no local copy"), "{run:?}");
    let_an_hour_pass(&scene.node);
    scene.app(8).run();
    assert_eq!(compiling(&scene.node, &mut scene.app(16)).1, 0);
}
