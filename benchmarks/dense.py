"""DAEGC's equations as they are usually coded, with N x N matrices. The tests and the benchmarks compare with these."""

import torch
import torch.nn.functional as F


def attention(x, weight, vectors, proximity):
    messages = x @ weight
    scores = F.leaky_relu(proximity * ((messages @ vectors[0])[:, None] + messages @ vectors[1]), 0.2)
    return F.elu(scores.masked_fill(proximity == 0, -torch.inf).softmax(1) @ messages)


def reconstruction(z, target):
    return F.binary_cross_entropy_with_logits(z @ z.T, target)
