import { networkCases } from '../support/network-cases.js';
import { Network } from '../support/network.js';

networkCases((t) => new Network(t));
