export const pretrainDkplm = async (options: object): Promise<object> => options;
