"""Train your own torch module by gradients through whole runs: here, a precoder for four users on four antennas."""

import torch

import netsim


class Precoder(torch.nn.Module, netsim.Controller):
    """Regularised zero forcing, with each user's regulariser and power learned from the strength of its channel."""

    controls, batched = ("radio",), True

    def __init__(self) -> None:
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Linear(1, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))

    def act(self, obs: netsim.Observation) -> netsim.Action:
        channels = obs.channels().transpose(-2, -3)  # [batch, station, subchannel, user, antenna]
        regulariser, amplitude = self.net(channels.norm(dim=-1, keepdim=True).log()).exp().unbind(-1)
        beams = torch.linalg.solve(channels @ channels.mH + regulariser.diag_embed(), channels).conj()
        beams = beams * (amplitude / beams.norm(dim=-1))[..., None]
        power_w = beams.abs().square().sum((-3, -2, -1), keepdim=True)
        beams = beams * (float(obs.network.stations.max_power_w[0]) / power_w).sqrt()
        return netsim.Action(schedule=torch.arange(4).expand(beams.shape[:-1]), beams=beams)


torch.manual_seed(0)
precoder = Precoder()
optimiser = torch.optim.Adam(precoder.parameters(), lr=0.03)
for step in range(61):
    run = netsim.rollout("mu-miso", precoder, batch=16, seed=step, overrides={"time.duration_s": 0.001})
    rate_mbps = run.summary["sum_rate_bps"].mean() / 1e6
    optimiser.zero_grad()
    (-rate_mbps).backward()
    optimiser.step()
    if step % 20 == 0:
        print(f"step {step}: {rate_mbps.item():.1f} Mbit/s")
