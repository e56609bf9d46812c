import { Network } from '../support/network.js';
import { segmentCases } from '../support/segment-cases.js';

segmentCases((t) => new Network(t));
