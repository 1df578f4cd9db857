import type * as tf from '@tensorflow/tfjs';
import { MaskedLmHead, type MaskedBatch } from 'keplm/encoder';
import type { Tensors } from 'keplm/engine';
import type { AdapterBackbone } from './backbone';

/** A copy of a masked-LM head that learns from the fused states, in place of the encoder's last layer. */
export class FusedLmHead extends MaskedLmHead {
  constructor(
    private readonly backbone: AdapterBackbone,
    original: MaskedLmHead,
  ) {
    super(backbone.encoder.bert);
    original.parameters.forEach(({ data, rateScale }, at) => {
      this.parameters[at].data.set(data);
      this.parameters[at].rateScale = rateScale;
    });
  }

  override loss(batch: Tensors<MaskedBatch>, states = this.backbone.states(batch.inputs, batch.positions)): tf.Tensor {
    return super.loss(batch, states);
  }
}
