import { accessCases } from '../support/access-cases.js';
import { Network } from '../support/network.js';

accessCases((t) => new Network(t));
