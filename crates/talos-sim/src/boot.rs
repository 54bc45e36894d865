//! How nodes move from one phase to the next as time passes.

use std::time::Instant;

use tinplate_talos::api::resources::Role;

use crate::event::Event;
use crate::node::Phase;
use crate::state::LanState;

/// Moves each node whose phase has ended to its next one.
pub fn advance(state: &mut LanState) {
    for index in 0..state.nodes.len() {
        let node = &state.nodes[index];
        if Instant::now() < node.phase_ends || node.held_in == Some(node.phase) {
            continue;
        }
        if let Some(phase) = finish_phase(state, index) {
            state.enter(index, phase);
        }
    }
}

/// Does the work of a node's phase and gives the next one, or `None` if the node stays where it is.
fn finish_phase(state: &mut LanState, index: usize) -> Option<Phase> {
    let node = &state.nodes[index];
    match node.phase {
        // Only a call or a test ends these.
        Phase::Off | Phase::Maintenance | Phase::Running => None,
        Phase::Starting if node.config.is_none() => Some(Phase::Maintenance),
        Phase::Starting | Phase::Accepted => Some(Phase::Switching),
        Phase::Switching => can_get_certificate(state, index).then_some(Phase::Loading),
        Phase::Loading => Some(Phase::AwaitingRuntime),
        Phase::AwaitingRuntime => Some(Phase::AwaitingTime),
        Phase::AwaitingTime if node.is_control_plane() => Some(Phase::Preparing),
        Phase::AwaitingTime | Phase::Joined => Some(Phase::Running),
        Phase::Preparing => {
            let cluster = cluster_for_etcd(state, index)?;
            state.nodes[index].cluster = Some(cluster);
            Some(Phase::Joined)
        }
        Phase::Stopping => Some(Phase::Starting),
    }
}

/// A control plane signs its API's certificate itself. A worker needs a control plane to do it.
fn can_get_certificate(state: &LanState, index: usize) -> bool {
    let mut peers = state.nodes_with_ca_of(index);
    state.nodes[index].is_control_plane()
        || peers.any(|peer| peer.is_control_plane() && peer.is_configured())
}

/// The cluster in which a node's etcd starts: the one on its disk, a new one, or a peer's.
/// `None` while it has to wait.
fn cluster_for_etcd(state: &mut LanState, index: usize) -> Option<usize> {
    let node = &state.nodes[index];
    if node.cluster.is_some() {
        return node.cluster;
    }
    if node.bootstrap_requested || node.role() == Role::Init {
        return Some(start_new_cluster(state, index));
    }
    if node.phase_ends.elapsed() < node.options.joining {
        return None;
    }
    state.nodes_with_ca_of(index).find(|peer| peer.has_healthy_etcd())?.cluster
}

/// Like Talos, this goes ahead even if a peer has a cluster. The event tells the test if one has.
fn start_new_cluster(state: &mut LanState, index: usize) -> usize {
    let peer_has_cluster = state.nodes_with_ca_of(index).any(|peer| peer.cluster.is_some());
    state.record(index, Event::Founded { rival: peer_has_cluster });
    let cluster = state.cluster_count;
    state.cluster_count += 1;
    cluster
}
