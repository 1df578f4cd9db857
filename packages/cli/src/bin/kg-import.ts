#!/usr/bin/env node
import { main } from '../main';

void main(['import', ...process.argv.slice(2)]);
