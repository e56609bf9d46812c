import { Network } from '../support/network.js';
import { scopeCases } from '../support/scope-cases.js';

scopeCases((t) => new Network(t));
