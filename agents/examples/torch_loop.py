"""A policy gradient in plain torch on the native vector environment."""

import gymnasium as gym
import torch

import dacenv

SETTINGS = {"n": 32, "observations": ["best_fitness"], "reward": "evaluations"}

torch.manual_seed(0)
torch.set_num_threads(1)
envs = gym.make_vec(
    "dacenv/LeadingOnesRLS-v0", num_envs=2048, autoreset_mode="SameStep", **SETTINGS
)
policy = torch.nn.Sequential(
    torch.nn.Linear(1, 32), torch.nn.Tanh(), torch.nn.Linear(32, envs.single_action_space.n)
)
optimiser = torch.optim.Adam(policy.parameters(), lr=0.02)

observations, _ = envs.reset(seed=0)
for _ in range(300):
    choice = torch.distributions.Categorical(logits=policy(torch.from_numpy(observations)))
    actions = choice.sample()
    observations, rewards, *_ = envs.step(actions.numpy())
    # On LeadingOnes an action decides only how long its own step takes, so no return is needed.
    # The logarithm lets the quick early steps count as much as the slow late ones.
    speeds = -torch.from_numpy(-rewards).log()
    advantages = speeds - speeds.mean()
    loss = -(advantages * choice.log_prob(actions)).mean() - 0.05 * choice.entropy().mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


@dacenv.agents.batched
def learned(observations):
    return policy(torch.from_numpy(observations)).argmax(dim=1).numpy()


for result in dacenv.compare(
    learned, "optimal", "random", env="LeadingOnesRLS", runs=1000, **SETTINGS
):
    print(f"{result.controller}: ERT {result.ert:.0f}")
